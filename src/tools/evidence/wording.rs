//! English words that report success or failure, in status codes and in messages.

const FAILURE_WORDS: &str = "fail failed failure error errors errored err exception fatal fault \
    traceback decline declined denied rejected refused unsuccessful invalid insufficient \
    unauthorized unauthorised unauthenticated forbidden unavailable unprocessable timeout \
    exceeded ko nok";
/// Past participles, because `Failed to send` has the infinitive.
const SUCCESS_WORDS: &str = "ok success successful successfully succeeded done complete completed \
    accepted approved confirmed processed queued scheduled submitted received recorded saved \
    created added updated changed deleted removed closed resolved sent issued paid refunded \
    credited cancelled canceled retried";
/// Pairs of words that report a failure by themselves.
const FAILURE_PHRASES: &str = "could not,can not,couldn t,can t,unable to,failed to,not found,\
    not allowed,not permitted,not authorized,not authorised,not eligible,not possible,not exist,\
    no such,timed out,went wrong,bad request,too many,has expired,session expired,token expired,\
    card expired,login required,please log,please sign,authentication required,try again,already refunded";
const CLAUSE_ENDS: [&str; 11] =
    [". ", ":", ";", "(", "\n", " - ", " because ", " after ", " since ", " which ", " whose "];
/// The most of a message that is read.
const MAX_CLAUSE_CHARS: usize = 200;

/// Splits at punctuation and at camel-case boundaries, and converts to lower case.
pub fn split_words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.chars().take(MAX_CLAUSE_CHARS) {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

pub fn has_success_word(text: &str) -> bool {
    split_words(text).iter().any(|word| is_listed(SUCCESS_WORDS, word))
}

/// Whether a status such as `PartialFailure` or `not_found` reports a failure. A word for which
/// `is_requested` holds does not count.
pub fn is_failure_status(status: &str, is_requested: impl Fn(&str) -> bool) -> bool {
    let words = split_words(status);
    // Longer values are sentences.
    if words.len() > 4 {
        return is_failure_message(status, is_requested);
    }
    (0..words.len()).any(|index| {
        starts_failure_phrase(&words[index..]) || is_failure_word(&words, index, &is_requested)
    })
}

/// Whether the first clause of `message` reports a failure. `Refund failed: …` does, and
/// `Refunded (delivery failed)` and `The failed payment was retried` do not.
pub fn is_failure_message(message: &str, is_requested: impl Fn(&str) -> bool) -> bool {
    let message = message.trim_start_matches(|c: char| !c.is_alphanumeric());
    let message = crate::text::first_chars(message, MAX_CLAUSE_CHARS);
    let end = CLAUSE_ENDS.iter().filter_map(|mark| message.find(mark)).min();
    let (clause, rest) = message.split_at(end.unwrap_or(message.len()));
    let words = split_words(clause);
    let first_success = words.iter().position(|word| is_listed(SUCCESS_WORDS, word));
    let mut before_success = 0..first_success.unwrap_or(words.len());
    if before_success.any(|index| starts_failure_phrase(&words[index..])) {
        return true;
    }
    // As in `Errors: 0`.
    let is_zero_count = rest.starts_with(':')
        && split_words(rest).first().is_some_and(|word| matches!(word.as_str(), "0" | "none"));
    // After a success word only the last word counts, as in `Completed with errors`.
    let first_index = first_success.map_or(0, |_| words.len() - 1);
    !is_zero_count
        && (first_index..words.len()).any(|index| is_failure_word(&words, index, &is_requested))
}

fn starts_failure_phrase(words: &[String]) -> bool {
    match words {
        [first, ..] if matches!(first.as_str(), "cannot" | "sorry") => true,
        // As in `was not refunded` and `could not be sent`.
        [first, rest @ ..] if matches!(first.as_str(), "not" | "nothing") => {
            rest.iter().take(2).any(|word| is_listed(SUCCESS_WORDS, word)) || has_phrase(words)
        }
        _ => has_phrase(words),
    }
}

fn has_phrase(words: &[String]) -> bool {
    let [first, second, ..] = words else { return false };
    FAILURE_PHRASES.split(',').any(|phrase| phrase.split_once(' ') == Some((first, second)))
}

fn is_failure_word(words: &[String], index: usize, is_requested: impl Fn(&str) -> bool) -> bool {
    let previous = index.checked_sub(1).map(|previous| words[previous].as_str());
    is_listed(FAILURE_WORDS, &words[index])
        && !matches!(previous, Some("no" | "0" | "zero" | "without" | "not"))
        && !is_requested(&words[index])
}

/// Whether `word` is in the space-separated `list`.
pub fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
