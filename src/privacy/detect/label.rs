//! What the words before a number say it is.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Card,
    Phone,
    NationalId,
    /// An order, a parcel, a product, a time or an amount.
    Business,
    /// An id of anything but a card or a person.
    Identifier,
    /// A JSON field whose key says nothing about numbers.
    Unrelated,
    None,
}

/// How far back a label may begin, in bytes.
const REACH: usize = 48;
const LIST_REACH: usize = 512;
const MAX_WORDS: usize = 5;

const CJK: &[(Label, &[&str])] = &[
    (Label::Phone, &["电话", "電話", "手机", "手機", "座机", "传真", "联系方式", "携帯", "전화"]),
    (Label::Card, &["卡", "カード", "카드"]),
    (Label::NationalId, &["身份证", "身份證", "身分證"]),
    (Label::Business, &["订单", "訂單", "单号", "單號", "运单", "流水", "金额", "金額", "注文"]),
];
const CJK_FILLERS: [char; 11] = ['号', '號', '码', '碼', '是', '为', '為', '：', '番', '编', 'は'];

/// The label that `before` ends with, as in `"order_id": "`, `my phone number is ` or `电话：`.
pub fn classify_label(before: &str) -> Label {
    let before = list_start(before).unwrap_or(before);
    let start =
        (before.len().saturating_sub(REACH)..=before.len()).find(|&at| before.is_char_boundary(at));
    let before = &before[start.unwrap_or(0)..];
    let mut rest = before;
    // `card_id` and `call_id` are references, not a card or a phone.
    let (mut is_id, mut follower) = (false, "");
    for _ in 0..MAX_WORDS {
        rest = rest.trim_end_matches(is_punctuation);
        if rest.ends_with(|c: char| c.is_ascii() && !c.is_ascii_alphabetic()) {
            break;
        }
        let word = last_word(rest);
        if word.is_empty() {
            let ends = |text: &str| {
                CJK.iter().find(|(_, words)| words.iter().any(|word| text.ends_with(word)))
            };
            let found = ends(rest).or_else(|| ends(rest.trim_end_matches(CJK_FILLERS)));
            let Some((label, _)) = found else { break };
            return *label;
        }
        let mut lower = [0; REACH];
        let lower = &mut lower[..word.len()];
        lower.copy_from_slice(word.as_bytes());
        lower.make_ascii_lowercase();
        match &*lower {
            b"id" | b"ids" => is_id = true,
            b"my" | b"his" | b"her" if follower == "number" => return Label::Phone,
            b"number" | b"numbers" | b"value" | b"no" | b"num" | b"nr" | b"code" | b"is"
            | b"me" | b"us" | b"him" | b"her" | b"them" | b"back" | b"at" | b"on" | b"to" => {}
            b"phone" | b"phones" | b"telephone" | b"telefon" | b"tel" | b"mobile" | b"cell"
            | b"cellphone" | b"fax" | b"whatsapp" | b"msisdn" | b"call" | b"ph" | b"mob"
            | b"called" | b"dial" | b"tried" | b"landline" | b"handy" | b"telefono"
            | b"celular" | b"hotline" | b"sms" | b"desk" | b"telefone" | b"telefoon" | b"tlf"
                if !is_id =>
            {
                return Label::Phone;
            }
            b"card" | b"cc" | b"pan" | b"visa" | b"mastercard" | b"amex" if !is_id => {
                return Label::Card;
            }
            // Not a JSON member of that name, which would hold a reference.
            b"contact" if !is_id && !before.contains('"') => return Label::Phone,
            b"office" | b"home" | b"work" | b"direct" if !is_id && before.ends_with(": ") => {
                return Label::Phone;
            }
            b"reach" | b"reached" | b"reachable" | b"text" | b"ring" | b"answering"
            | b"messages"
                if !follower.is_empty() =>
            {
                return Label::Phone;
            }
            b"ssn" | b"itin" | b"security" | b"national" => return Label::NationalId,
            b"order" | b"orders" | b"tracking" | b"waybill" | b"shipment" | b"invoice"
            | b"transaction" | b"txn" | b"trade" | b"sku" | b"ean" | b"gtin" | b"upc" | b"isbn"
            | b"imei" | b"barcode" | b"timestamp" | b"created" | b"updated" | b"amount"
            | b"parcel" | b"awb" | b"dhl" | b"fedex" | b"usps" | b"po" | b"rma" | b"total"
            | b"price" | b"balance" | b"cents" | b"ups" | b"ticket" | b"booking"
            | b"reservation" | b"confirmation" | b"serial" | b"ref" | b"product" | b"variant" => {
                return Label::Business;
            }
            b"card" | b"payment" | b"contact" | b"caller" => return Label::None,
            // A name, as in `call Kim on`.
            _ if matches!(follower, "on" | "at") && word.starts_with(char::is_uppercase) => {}
            _ => break,
        }
        (rest, follower) = rest.split_at(rest.len() - word.len());
    }
    if is_id { Label::Identifier } else { Label::None }
}

/// What may stand between the words of a label, and between it and its number.
fn is_punctuation(c: char) -> bool {
    matches!(
        c,
        ' ' | '\t'
            | '"'
            | '\''
            | ':'
            | '='
            | '#'
            | '_'
            | '-'
            | '.'
            | '['
            | '{'
            | '*'
            | '`'
            | '：'
            | '/'
    )
}

/// If `before` ends within a JSON list of numbers, what stands before the list.
fn list_start(before: &str) -> Option<&str> {
    let in_list = |b: &u8| {
        matches!(b, b'0'..=b'9' | b' ' | b'\r' | b'\n' | b'"' | b',' | b'+' | b'-' | b'(' | b')')
    };
    let items = before.bytes().rev().take(LIST_REACH).take_while(in_list).count();
    before[..before.len() - items].strip_suffix('[')
}

/// The letters that `text` ends with, back to the last hump of a name such as `homePhone`.
pub fn last_word(text: &str) -> &str {
    let bytes = text.as_bytes();
    let mut start = bytes.len()
        - bytes.iter().rev().take(REACH).take_while(|b| b.is_ascii_alphabetic()).count();
    let is_hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    start += bytes[start..].windows(2).rposition(is_hump).map_or(0, |hump| hump + 1);
    &text[start..]
}
