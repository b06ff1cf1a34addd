//! Finds Chinese and Japanese addresses, which run from the province down to the room.

use std::ops::Range;

use super::tokens::is_han;
use crate::privacy::lexicon::ChineseEntry;

/// In characters.
const MAX_HEAD_LENGTH: usize = 32;
const MAX_NAME_LENGTH: usize = 10;

pub const DIVISIONS: &[char] =
    &['省', '市', '区', '區', '县', '縣', '州', '镇', '鎮', '乡', '鄉', '都', '県', '郡', '旗'];
/// Words that end the name of a street, an estate or a building.
const STREETS: &[&str] = &[
    "路", "街", "道", "巷", "胡同", "村", "小区", "社区", "大厦", "大廈", "大楼", "花园", "公寓",
    "广场", "中心", "家园", "苑", "园", "里", "城", "府", "湾", "庭", "院", "町",
];
/// Words that follow the number of a house, a block or a room.
const UNITS: &[&str] = &[
    "号楼", "号院", "号", "號", "弄", "巷", "段", "栋", "棟", "幢", "座", "单元", "室", "楼", "樓",
    "层", "期", "组", "户", "房", "丁目", "番地", "番",
];
/// Characters that end the words before an address, as in `寄到` and `地址是`.
const LINKS: &[char] = &[
    '到', '至', '在', '是', '为', '為', '往', '址', '的', '于', '给', '从', '了', '住', '请', '我',
    '寄', 'は',
];

pub fn find_addresses(text: &str) -> Vec<Range<usize>> {
    let (mut addresses, mut previous_end) = (Vec::new(), 0);
    for (offset, character) in text.char_indices() {
        let is_street_end = matches!(
            character,
            '路' | '街'
                | '道'
                | '巷'
                | '同'
                | '村'
                | '区'
                | '厦'
                | '廈'
                | '楼'
                | '园'
                | '寓'
                | '场'
                | '心'
                | '苑'
                | '里'
                | '城'
                | '府'
                | '湾'
                | '庭'
                | '院'
                | '町'
                | '丁'
        );
        if is_street_end
            && offset >= previous_end
            && let Some(address) = read_address(text, previous_end, offset)
        {
            previous_end = address.end;
            addresses.push(address);
        }
    }
    addresses
}

/// Reads the address whose street name ends with the character at `offset`.
fn read_address(text: &str, lower_bound: usize, offset: usize) -> Option<Range<usize>> {
    let is_japanese_block = text[offset..].starts_with("丁目");
    let street_end = offset + if is_japanese_block { "丁目".len() } else { "路".len() };
    let street = STREETS.iter().find(|street| text[..street_end].ends_with(**street));
    if street.is_none() && !is_japanese_block {
        return None;
    }
    let end = find_tail_end(text, street_end);
    let start = find_head_start(text, lower_bound, offset);
    let head = &text[start..offset];
    let division_count = head.matches(DIVISIONS).count();
    let is_clear_street = street.is_some_and(|street| STREETS[..13].contains(street));
    let is_address = match &text[street_end..end] {
        "" => is_clear_street && division_count >= 2 && starts_with_place(head),
        tail if is_clear_street => {
            // `知道3号` and `走路5号` are not streets.
            let is_word =
                ["知道", "味道", "难道", "报道", "频道", "渠道", "通道", "走路", "线路", "网路"]
                    .iter()
                    .any(|word| text[..street_end].ends_with(word));
            !is_word && !head.is_empty() && (division_count > 0 || !tail.is_ascii())
        }
        tail => {
            is_japanese_block
                || division_count > 0 && !tail.is_ascii()
                || tail.contains(['栋', '幢', '室', '元'])
        }
    };
    is_address.then_some(start..end)
}

fn starts_with_place(text: &str) -> bool {
    let characters: Vec<_> = text.chars().take(4).collect();
    (2..=characters.len()).any(|length| ChineseEntry::look_up(&characters[..length]).is_place())
}

fn find_head_start(text: &str, lower_bound: usize, street_offset: usize) -> usize {
    let mut start = street_offset;
    let preceding = text[lower_bound..street_offset].char_indices().rev().take(MAX_HEAD_LENGTH);
    for (offset, character) in preceding {
        let offset = lower_bound + offset;
        let is_inner_space = character == ' ' && text[..offset].ends_with(DIVISIONS);
        let is_block_number = character.is_ascii_digit()
            && text[start..].starts_with(|c: char| c == '丁' || c.is_ascii_digit())
            && text[street_offset..].starts_with('丁');
        let is_link = LINKS.contains(&character)
            || text[..start].ends_with("改成")
            || text[..start].ends_with("换成");
        if is_link
            || !(is_han(character)
                || is_inner_space
                || is_block_number
                || "ケヶノ".contains(character))
        {
            break;
        }
        start = offset;
    }
    // Words before the first place name belong to the sentence.
    let head = &text[start..street_offset];
    let first_division = head.find(DIVISIONS).unwrap_or(0);
    let mut offsets = head[..first_division].char_indices().map(|(offset, _)| offset);
    start + offsets.find(|&offset| starts_with_place(&head[offset..])).unwrap_or(0)
}

/// The length of a house, block or room number at the start of `text`.
fn measure_number(text: &str) -> usize {
    let is_part =
        |c: char| c.is_ascii_alphanumeric() || "-#一二三四五六七八九十百零甲乙丙".contains(c);
    let length = text.find(|c| !is_part(c)).unwrap_or(text.len());
    if text[..length].chars().count() <= 9 { length } else { 0 }
}

/// The end of the numbers, buildings and rooms from `start` on.
fn find_tail_end(text: &str, start: usize) -> usize {
    let (mut end, mut offset) = (start, start);
    loop {
        let rest = text[offset..].strip_prefix([' ', '之']).unwrap_or(&text[offset..]);
        let (number, after_number) = rest.split_at(measure_number(rest));
        let after_space = after_number.strip_prefix(' ').unwrap_or(after_number);
        let unit = UNITS.iter().find(|unit| after_space.starts_with(**unit));
        if let Some(unit) = unit.filter(|_| !number.is_empty()) {
            end = text.len() - after_space.len() + unit.len();
            offset = end;
            continue;
        }
        // A room number or a postcode with no unit, unless it is a quantity or an amount.
        let is_bare_number = number.contains(|c: char| c.is_ascii_digit())
            && !after_number.starts_with(|c: char| "元块件个台天年月点.:".contains(c))
            && number.len() <= if number.contains('-') { 9 } else { 6 };
        if is_bare_number && offset == end {
            return text.len() - after_number.len();
        }
        let name_end = (rest.char_indices().take(MAX_NAME_LENGTH))
            .take_while(|(_, c)| is_han(*c) && !LINKS.contains(c))
            .map(|(offset, character)| offset + character.len_utf8())
            .find(|&length| {
                length > 3 && STREETS.iter().any(|street| rest[..length].ends_with(street))
            });
        let Some(name_end) = name_end.filter(|_| offset == end) else { return end };
        offset = text.len() - rest.len() + name_end;
        // A building after a house number is part of the address even with no room.
        if end > start {
            end = offset;
        }
    }
}
