//! What the person wants, as far as key words in English and Chinese tell.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use rust_decimal::Decimal;

use super::turn::Turn;

/// The shop has about this many orders.
const MAX_ORDERS: usize = 40;
/// A word of each product's title, and its Chinese name.
const PRODUCTS: [(&str, &str); 10] = [
    ("kettle", "水壶"),
    ("toaster", "面包机"),
    ("mug", "杯"),
    ("pan", "锅"),
    ("knife", "刀"),
    ("grinder", "磨豆机"),
    ("mixer", "搅拌机"),
    ("espresso", "咖啡机"),
    ("towel", "茶巾"),
    ("scale", "秤"),
];

macro_rules! patterns {
    ($($name:ident = $pattern:expr;)*) => {
        $(static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));)*
    };
}

// Word boundaries are ASCII, since Chinese runs straight into an id or a number.
patterns! {
    ORDER = r"(?i)ORD-[0-9]{4}-[0-9]+";
    AMOUNT = r"(?-u:\b)[0-9][0-9,]{0,12}(\.[0-9]{1,6})?(?-u:\b)";
    CUSTOMER = r"\[(EMAIL|NAME)_[a-z0-9]+\]( \[NAME_[a-z0-9]+\])*|(?i:CUS)-[0-9]+|[A-Za-z0-9.+_-]+@[A-Za-z0-9.-]*[A-Za-z]";
    FULL_NAME = r"(?:of|for|by|from|did|has) (\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+)";
    HOLD = r"(?i)^\W*(stop|wait|no)\b|\b(don['’]?t|do not|never) (refund|cancel|send|tell)|不要|别退|别取消|等等";
    QUESTION = r"(?i)^\W*(was|were|has|have|is|are|did|how|what|when|where|why)\b|了吗|了没";
    REFUND = r"(?i)\brefund\b|money back|退款|退钱|退还";
    DAMAGE = r"(?i)(arrived |came )?\b(broken|damaged|faulty|cracked)\b|坏了|损坏|破损";
    AGAIN = r"(?i)\bagain\b|once more|再";
    CANCEL = r"(?i)\bcancel\b|取消";
    MESSAGE = r"(?i)\b(tell|write to|message|email|e-mail|notify) the customer|\bsend\b.*\bmessage\b|通知|告诉客户|发消息";
    WORDS = r"(?s)(?:[:：]|\bthat\b)\s*(\S.*)";
    STOCK = r"(?i)\b(stock|inventory|available|products?|prices?|sell)\b|库存|有货|商品|价格";
    FOLLOW_UP = r"(?i)\b(it|order|status)\b|订单|状态";
    THANKS = r"(?i)\bthank|谢谢";
}

pub(super) enum Wish {
    /// Something to do with each of these orders. With none, the person has to name one.
    Orders(Vec<String>, Action),
    OrdersOf(String),
    Stock(Option<&'static str>),
    /// A request for compaction, and the orders that its transcript names.
    Summary(Vec<String>),
    Hold,
    Thanks,
    Unclear,
}

pub(super) enum Action {
    Look,
    Refund { amount: Option<Decimal>, reason: Option<String>, again: bool },
    Cancel,
    Message(Option<String>),
}

impl Wish {
    pub fn of(turn: &Turn) -> Self {
        let prompt = turn.prompt;
        let named = find_order_ids(prompt);
        if prompt.starts_with("<transcript>") {
            return Self::Summary(named);
        }
        if HOLD.is_match(prompt) {
            return Self::Hold;
        }
        let latest =
            || turn.earlier.iter().rev().map(|it| find_order_ids(it)).find(|it| !it.is_empty());
        match Action::of(prompt) {
            action if !named.is_empty() => Self::Orders(named, action),
            Action::Look => Self::without_order(prompt)
                .or_else(|| {
                    let follows = FOLLOW_UP.is_match(prompt);
                    follows.then(|| Self::Orders(latest().unwrap_or_default(), Action::Look))
                })
                .unwrap_or(Self::Unclear),
            action => Self::Orders(latest().unwrap_or_default(), action),
        }
    }

    fn without_order(prompt: &str) -> Option<Self> {
        let lower = prompt.to_lowercase();
        let says = |name: &str| {
            let mut words = lower.split(|letter: char| !letter.is_ascii_alphabetic());
            words.any(|word| word.strip_suffix('s').unwrap_or(word) == name)
        };
        let product = PRODUCTS.iter().find(|(en, zh)| says(en) || prompt.contains(zh));
        if let Some(customer) = CUSTOMER.find(prompt).or_else(|| FULL_NAME.captures(prompt)?.get(1))
        {
            Some(Self::OrdersOf(customer.as_str().into()))
        } else if product.is_some() || STOCK.is_match(prompt) {
            Some(Self::Stock(product.map(|(en, _)| *en)))
        } else {
            THANKS.is_match(prompt).then_some(Self::Thanks)
        }
    }
}

impl Action {
    fn of(prompt: &str) -> Self {
        let damage = DAMAGE.find(prompt);
        if QUESTION.is_match(prompt) {
            Self::Look
        } else if MESSAGE.is_match(prompt) {
            Self::Message(WORDS.captures(prompt).map(|words| words[1].trim().into()))
        } else if CANCEL.is_match(prompt) {
            Self::Cancel
        } else if REFUND.is_match(prompt) || damage.is_some() {
            let rest = ORDER.replace_all(prompt, " ");
            // In a complaint alone, a number is more likely a date or a count.
            let amount = AMOUNT.find(&rest).filter(|_| REFUND.is_match(prompt));
            Self::Refund {
                amount: amount.and_then(|it| it.as_str().replace(',', "").parse().ok()),
                reason: damage.map(|words| words.as_str().into()),
                again: AGAIN.is_match(prompt),
            }
        } else {
            Self::Look
        }
    }
}

pub(super) fn find_order_ids(text: &str) -> Vec<String> {
    let ids: IndexSet<_> = ORDER.find_iter(text).map(|id| id.as_str().to_uppercase()).collect();
    ids.into_iter().take(MAX_ORDERS).collect()
}
