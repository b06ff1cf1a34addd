//! Finds Chinese personal names.
//!
//! A name is a surname and one or two characters. It is accepted if reading those characters as a
//! name costs less than the best segmentation into dictionary words, in a unigram model whose
//! costs are bits. Cue words lower the name's cost.

use std::ops::Range;

use super::tokens::is_han;
use crate::privacy::lexicon::{CHINESE_SEED, ChineseEntry, extend_hash};

/// The cost of a name at a position with no cue.
const NAME_COST: i32 = 10;
/// Most given names have two characters.
const SHORT_NAME_COST: i32 = 2;
const UNKNOWN_CHARACTER_COST: i32 = 22;
const UNKNOWN_GIVEN_COST: i32 = 18;
const COMPOUND_SURNAME_COST: i32 = 8;
/// Of a surname and the first character of the given name.
const MAX_UNLABELLED_COST: i32 = 24;
const STRONG_CUE_GAIN: i32 = 14;
const WEAK_CUE_GAIN: i32 = 5;
const MAX_WORD_LENGTH: usize = 4;
/// The characters on each side of a name that take part in the segmentation.
const CONTEXT_LENGTH: usize = 3;

const COMPOUND_SURNAMES: &[&str] = &[
    "欧阳", "歐陽", "司马", "上官", "诸葛", "司徒", "夏侯", "皇甫", "慕容", "令狐", "公孙", "尉迟",
    "宇文", "长孙", "端木", "司空", "万俟", "淳于", "赫连", "闾丘", "宗政", "轩辕", "钟离", "澹台",
    "申屠", "独孤", "南宫",
];
const STRONG_PREFIXES: &[&str] = &[
    "姓名",
    "名字",
    "我叫",
    "名叫",
    "叫做",
    "收件人",
    "收货人",
    "收貨人",
    "联系人",
    "聯絡人",
    "寄件人",
    "发件人",
    "持卡人",
    "收款人",
    "付款人",
    "申请人",
    "负责人",
    "签收人",
    "下单人",
    "入住人",
    "乘车人",
    "乘机人",
    "经办人",
    "户名",
    "署名",
];
const WEAK_PREFIXES: &[&str] = &[
    "客户",
    "客戶",
    "顾客",
    "用户",
    "买家",
    "会员",
    "乘客",
    "旅客",
    "客人",
    "患者",
    "本人",
    "我是",
    "客服",
    "员工",
    "同事",
    "经理",
    "主管",
    "司机",
    "快递员",
    "朋友",
    "老公",
    "老婆",
    "妻子",
    "丈夫",
    "儿子",
    "女儿",
    "母亲",
    "父亲",
    "妈妈",
    "爸爸",
    "联系",
    "联系过",
    "通知",
    "转告",
    "感谢",
    "尊敬的",
    "亲爱的",
    "您好",
    "你好",
    "记者",
    "叫",
    "给",
    "找",
    "由",
    "让",
    "请",
    "跟",
    "与",
    "和",
    "帮",
    "替",
    "被",
    "是",
    "写",
    "向",
    "对",
];
const PRODUCT_PREFIXES: &[&str] =
    &["买", "买了", "买的", "退了", "商品", "色", "件", "款", "瓶", "盒", "双", "套", "斤"];
const TITLES: &[&str] = &[
    "先生", "女士", "小姐", "太太", "老师", "经理", "师傅", "医生", "同学", "阿姨", "教授", "主任",
    "老板", "律师",
];
const WEAK_SUFFIXES: &[&str] = &[
    "说",
    "表示",
    "反馈",
    "反映",
    "来电",
    "投诉",
    "申请",
    "要求",
    "购买",
    "下单",
    "签收",
    "本人",
    "您好",
    "你好",
    "收",
    "的订单",
    "的电话",
    "的手机",
    "的地址",
    "的账",
    "的快递",
    "的包裹",
    "名下",
    "代收",
    "跟进",
    "处理",
    "希望",
    "问",
    "电话",
    "手机",
];
/// After one of these, the characters name a place, a shop or a brand.
const NON_PERSON_SUFFIXES: &[char] = &[
    '省', '市', '县', '区', '镇', '乡', '村', '路', '街', '牌', '店', '色', '款', '酒', '茶', '站',
    '山', '湖',
];

pub fn find_names(text: &str, mut report: impl FnMut(Range<usize>)) {
    let (mut characters, mut entries) = (Vec::new(), Vec::new());
    for run in text.split(|c| !is_han(c)).filter(|run| !run.is_empty()) {
        let run_start = run.as_ptr().addr() - text.as_ptr().addr();
        characters.clear();
        characters.extend(run.chars());
        entries.clear();
        entries.extend(characters.iter().copied().map(ChineseEntry::look_up_character));
        let clause = Clause { text, start: run_start, characters: &characters, entries: &entries };
        clause.find_transliteration(&mut report);
        let mut index = 0;
        while index < characters.len() {
            let surname = clause.read_surname(index);
            let surname = surname.or_else(|| clause.assume_surname(index));
            let name = surname
                .and_then(|surname| clause.find_name_end(index, surname))
                .map(|end| index..end);
            index = name.as_ref().map_or(index + 1, |name| name.end);
            if let Some(name) = name {
                report(clause.get_offset(name.start)..clause.get_offset(name.end));
            }
        }
    }
}

/// By how many bits all of `text` is more likely a name than words, if it has the form of a name.
pub fn score_whole_name(text: &str) -> Option<i32> {
    let characters: Vec<_> = text.chars().take(MAX_WORD_LENGTH + 1).collect();
    characters.iter().copied().all(is_han).then_some(())?;
    let entries: Vec<_> = characters.iter().copied().map(ChineseEntry::look_up_character).collect();
    let clause = Clause { text, start: 0, characters: &characters, entries: &entries };
    let (given_start, surname_cost) = clause.read_surname(0)?;
    (1..=2).contains(&(characters.len() - given_start)).then_some(())?;
    let given_cost = clause.sum_given_costs(given_start..characters.len());
    Some(compute_segmentation_cost(&characters) - NAME_COST - surname_cost - given_cost)
}

// These compare one byte first, which rejects nearly every word without a call.
fn starts_with_any(text: &str, words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| word.as_bytes().get(2) == text.as_bytes().get(2) && text.starts_with(word))
}

fn ends_with_any(text: &str, words: &[&str]) -> bool {
    words
        .iter()
        .any(|word| word.as_bytes().last() == text.as_bytes().last() && text.ends_with(word))
}

/// A run of Han characters.
struct Clause<'a> {
    text: &'a str,
    start: usize,
    characters: &'a [char],
    entries: &'a [ChineseEntry],
}

impl Clause<'_> {
    fn get_offset(&self, index: usize) -> usize {
        // Every character that `is_han` accepts has three bytes.
        self.start + 3 * index
    }

    /// The end and the cost of the surname at `index`.
    #[inline]
    fn read_surname(&self, index: usize) -> Option<(usize, i32)> {
        let cost = self.entries[index].get_surname_cost();
        let may_be_compound = matches!(
            self.characters[index],
            '欧' | '歐'
                | '司'
                | '上'
                | '诸'
                | '夏'
                | '皇'
                | '慕'
                | '令'
                | '公'
                | '尉'
                | '宇'
                | '长'
                | '端'
                | '南'
                | '万'
                | '淳'
                | '赫'
                | '闾'
                | '宗'
                | '轩'
                | '钟'
                | '澹'
                | '申'
                | '独'
        );
        if may_be_compound
            && starts_with_any(&self.text[self.get_offset(index)..], COMPOUND_SURNAMES)
        {
            return Some((index + 2, COMPOUND_SURNAME_COST));
        }
        Some((index + 1, cost?))
    }

    /// An unlisted surname, at the start of a clause that a label shows to be a name.
    fn assume_surname(&self, index: usize) -> Option<(usize, i32)> {
        let is_name = index == 0
            && (2..=3).contains(&self.characters.len())
            && self.text[..self.start].ends_with([':', '：', ' '])
            && self.score_prefix(0) == STRONG_CUE_GAIN;
        is_name.then_some((1, UNKNOWN_GIVEN_COST))
    }

    fn sum_given_costs(&self, indexes: Range<usize>) -> i32 {
        let get_cost = |entry: &ChineseEntry| entry.get_given_cost().unwrap_or(UNKNOWN_GIVEN_COST);
        let length_cost = if indexes.len() == 1 { SHORT_NAME_COST } else { 0 };
        self.entries[indexes].iter().map(get_cost).sum::<i32>() + length_cost
    }

    fn score_prefix(&self, index: usize) -> i32 {
        let before = &self.text[..self.get_offset(index)];
        let label = before.trim_end_matches([' ', ':', '：', '，', ',']);
        let is_labelled = |prefixes: &[&str]| {
            let link = label.strip_suffix(['是', '为', '為', '叫']).unwrap_or(label);
            let link =
                link.strip_suffix("改成").or_else(|| link.strip_suffix('改')).unwrap_or(link);
            ends_with_any(label, prefixes)
                || link.len() < label.len() && ends_with_any(link, prefixes)
        };
        match () {
            () if is_labelled(STRONG_PREFIXES) => STRONG_CUE_GAIN,
            () if is_labelled(WEAK_PREFIXES) => WEAK_CUE_GAIN,
            () if ends_with_any(label, PRODUCT_PREFIXES) => -2 * WEAK_CUE_GAIN,
            () => 2 * i32::from(index == 0),
        }
    }

    fn score_suffix(&self, end: usize) -> i32 {
        let after = &self.text[self.get_offset(end)..];
        match () {
            () if starts_with_any(after, TITLES) => STRONG_CUE_GAIN,
            () if starts_with_any(after, WEAK_SUFFIXES) => WEAK_CUE_GAIN,
            () if after.starts_with(NON_PERSON_SUFFIXES) => -STRONG_CUE_GAIN,
            () if end == self.characters.len() => 3,
            () => 0,
        }
    }

    /// The end of the best name whose surname begins at `start`.
    fn find_name_end(
        &self,
        start: usize,
        (given_start, surname_cost): (usize, i32),
    ) -> Option<usize> {
        let characters = self.characters;
        let left = start.saturating_sub(CONTEXT_LENGTH);
        let right = characters.len().min(given_start + 2 + CONTEXT_LENGTH);
        let compute_cost = |indexes: Range<usize>| compute_segmentation_cost(&characters[indexes]);
        let after_surname = &self.text[self.get_offset(given_start)..];
        let has_title = starts_with_any(after_surname, TITLES);
        let is_surname_only = has_title || self.text[..self.get_offset(start)].ends_with('姓');
        // Most surname characters in running text are the end or the start of a frequent word.
        let is_frequent_word = |indexes: Range<usize>| {
            let word = characters.get(indexes).map(ChineseEntry::look_up);
            word.and_then(ChineseEntry::get_word_cost).is_some_and(|cost| cost <= 15)
        };
        let is_in_word = || {
            is_frequent_word(start..start + 2) || is_frequent_word(start.wrapping_sub(1)..start + 1)
        };
        if !is_surname_only
            && surname_cost > 8
            && (start > 0 || characters.len() > 3)
            && is_in_word()
        {
            return None;
        }
        let given_cost = self.entries.get(given_start).and_then(|entry| entry.get_given_cost());
        // A rare surname before a character that is rare in names needs a label.
        if !is_surname_only
            && start > 0
            && surname_cost + given_cost.unwrap_or(UNKNOWN_GIVEN_COST) > MAX_UNLABELLED_COST
            && !ends_with_any(
                &self.text[..self.get_offset(start)],
                &["叫", "是", "人", "名", "户", "客", "给", "被", "由"],
            )
        {
            return None;
        }
        let (prefix_gain, mut best) = (self.score_prefix(start), None);
        for end in given_start + usize::from(!is_surname_only)..=right.min(given_start + 2) {
            let name_cost = NAME_COST + surname_cost + self.sum_given_costs(given_start..end);
            let is_place = end > given_start
                && (ChineseEntry::look_up(&characters[start..end]).is_place()
                    || end > start + 2 && NON_PERSON_SUFFIXES[..15].contains(&characters[end - 1]));
            let cue_gain =
                prefix_gain + self.score_suffix(end) - i32::from(is_place) * WEAK_CUE_GAIN * 2;
            // No segmentation costs more than one word per character, which bounds the gain.
            let get_cost =
                |entry: &ChineseEntry| entry.get_word_cost().unwrap_or(UNKNOWN_CHARACTER_COST);
            if self.entries[start..end].iter().map(get_cost).sum::<i32>() + cue_gain <= name_cost {
                continue;
            }
            let overlap_cost = WEAK_CUE_GAIN * i32::from(is_frequent_word(end - 1..end + 1));
            let split_cost =
                compute_cost(left..start) + name_cost + overlap_cost + compute_cost(end..right);
            let gain = compute_cost(left..right) - split_cost + cue_gain;
            if gain > best.map_or(0, |(_, gain)| gain) {
                best = Some((end, gain));
            }
            if has_title {
                break;
            }
        }
        best.map(|(end, _)| end)
    }

    /// Reports the words on both sides of the middle dot in a name such as `约翰·史密斯`.
    fn find_transliteration(&self, report: &mut impl FnMut(Range<usize>)) {
        let is_rare = |entry: &&ChineseEntry| entry.get_word_cost().is_none_or(|cost| cost > 11);
        let (length, end) = (self.characters.len(), self.get_offset(self.characters.len()));
        let (before, after) = (&self.text[..self.start], &self.text[end..]);
        if before.strip_suffix(['·', '•']).is_some_and(|rest| rest.ends_with(is_han)) {
            let count = self.entries.iter().take(4).take_while(is_rare).count();
            report(self.start..self.get_offset(count.max(1)));
        }
        if after.strip_prefix(['·', '•']).is_some_and(|rest| rest.starts_with(is_han)) {
            let count = self.entries.iter().rev().take(4).take_while(is_rare).count();
            report(self.get_offset(length - count.max(1))..end);
        }
    }
}

/// The cost of the best segmentation of a few characters into dictionary words.
fn compute_segmentation_cost(characters: &[char]) -> i32 {
    let mut costs = [i32::MAX; 2 * CONTEXT_LENGTH + MAX_WORD_LENGTH + 1];
    costs[0] = 0;
    for start in 0..characters.len() {
        let mut hash = CHINESE_SEED;
        for (length, &character) in (1..=MAX_WORD_LENGTH).zip(&characters[start..]) {
            hash = extend_hash(hash, character);
            let cost = if length == 1 {
                ChineseEntry::look_up_character(character)
                    .get_word_cost()
                    .or(Some(UNKNOWN_CHARACTER_COST))
            } else {
                ChineseEntry::from_hash(hash).get_word_cost()
            };
            if let Some(cost) = cost {
                costs[start + length] = costs[start + length].min(costs[start] + cost);
            }
        }
    }
    costs[characters.len()]
}
