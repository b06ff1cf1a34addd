//! Reads a number that may be written in groups, such as `(415) 555-0132`.

const MAX_DIGITS: usize = 24;
const MAX_GROUPS: usize = 8;

/// The groups that follow one another from some position. Any leading few may be the number.
#[derive(Default)]
pub struct Groups {
    digits: [u8; MAX_DIGITS],
    sizes: [usize; MAX_GROUPS],
    /// What stands before each group: a space, a dash, a dot, a slash, `)` for any bracket, or `_`
    /// for what only a card is split by.
    joints: [u8; MAX_GROUPS],
    ends: [usize; MAX_GROUPS],
    count: usize,
    pub total: usize,
}

/// One reading of the groups.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    pub digits: &'a [u8],
    pub sizes: &'a [usize],
    /// What stands between the groups.
    pub joints: &'a [u8],
    pub end: usize,
}

impl Groups {
    pub fn read(bytes: &[u8], mut at: usize) -> Self {
        let (mut groups, mut joint) = (Self::default(), 0);
        while groups.count < MAX_GROUPS {
            let mut size = 0;
            for (slot, &digit) in groups.digits[groups.total..].iter_mut().zip(&bytes[at..]) {
                if !digit.is_ascii_digit() {
                    break;
                }
                (*slot, size) = (digit, size + 1);
            }
            let overflows = bytes.get(at + size).is_some_and(u8::is_ascii_digit);
            if size == 0 || overflows {
                break;
            }
            at += size;
            groups.sizes[groups.count] = size;
            groups.joints[groups.count] = joint;
            groups.ends[groups.count] = at;
            groups.total += size;
            groups.count += 1;
            (joint, at) = match bytes[at..] {
                [b')', b' ' | b'-', ..] | [b' ' | b'-', b'(', ..] => (b')', at + 2),
                [b'(' | b')', ..] => (b')', at + 1),
                [b' ', b'-' | b'/', b' ', ..] => (b' ', at + 3),
                [b' ', b' ', ..] => (b' ', at + 2),
                [b'\r' | b' ', b'\n', ..] => (b'_', at + 2),
                [b'\n' | b'\t' | b'_', ..] => (b'_', at + 1),
                // A form spells a space as a plus.
                [b'+', ..] => (b' ', at + 1),
                [joint @ (b' ' | b'-' | b'.' | b'/'), ..] => (joint, at + 1),
                _ => break,
            };
        }
        groups
    }

    /// The readings with at least `min` digits, longest first.
    pub fn readings(&self, min: usize) -> impl Iterator<Item = Number<'_>> + Clone {
        let reading = |count: usize| Number {
            digits: &self.digits[..self.sizes[..count].iter().sum()],
            sizes: &self.sizes[..count],
            joints: &self.joints[1..count],
            end: self.ends[count - 1],
        };
        (1..=self.count).rev().map(reading).take_while(move |number| number.digits.len() >= min)
    }
}

impl Number<'_> {
    pub fn is_grouped(&self) -> bool {
        self.sizes.len() > 1
    }

    pub fn is_joined_by(&self, joint: u8) -> bool {
        self.joints.iter().all(|&found| found == joint)
    }

    /// Whether its groups stand together on one line. A slash may follow an area code.
    pub fn is_one_piece(&self) -> bool {
        let mut slashes = self.joints.iter().zip(&self.sizes[1..]).filter(|(at, _)| **at == b'/');
        !self.joints.contains(&b'_')
            && slashes.next().is_none_or(|(_, after)| *after >= 3)
            && slashes.next().is_none()
    }

    /// Whether it ends here, rather than going on as an id, a decimal, a date or a time.
    pub fn ends_cleanly(&self, bytes: &[u8]) -> bool {
        match bytes[self.end..] {
            // How a spreadsheet or a data frame writes a whole number.
            [b'.', b'0', ref rest @ ..] if !self.is_grouped() => {
                !rest.first().is_some_and(u8::is_ascii_digit)
            }
            // A card's expiry date or security code, or an extension.
            [b'-' | b'.', b'0' | b'1', b'0'..=b'9', b'/', ..]
            | [b'e' | b'E', b'x' | b'X', b'p' | b'P' | b't', ..]
            | [b'c' | b'C', b'v' | b'V', ..]
            | [b'x', b'0'..=b'9', ..]
            | [] => true,
            [b'-' | b'.' | b'_', b'0'..=b'9', ..] => false,
            [b':' | b'/', b'0'..=b'9', ..] => self.sizes.last().is_some_and(|&size| size > 2),
            [next, ..] => !next.is_ascii_alphanumeric(),
        }
    }

    pub fn is_amount(&self) -> bool {
        matches!(self.joints, [before @ .., b'.'] if !before.contains(&b'.'))
    }

    pub fn is_date_or_amount(&self) -> bool {
        let is_date = match (self.sizes, self.digits) {
            ([4, 2, 2, ..], [b'1', b'9', ..] | [b'2', b'0', ..]) => true,
            // A short date, and then a time or a number.
            ([2, 2, 2, ..], _) => matches!(self.joints, [b'.' | b'-', b'.' | b'-', b' ', ..]),
            ([1 | 2, 1 | 2, 4, ..], digits) => {
                matches!(
                    digits[self.sizes[0] + self.sizes[1]..],
                    [b'1', b'9', ..] | [b'2', b'0', ..]
                )
            }
            _ => false,
        };
        is_date || self.is_amount()
    }

    /// The value of some of the digits.
    pub fn part(&self, range: std::ops::Range<usize>) -> u32 {
        self.digits[range].iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
    }
}
