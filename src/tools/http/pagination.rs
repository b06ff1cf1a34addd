//! Finding the signs that a response is one page of a longer list.

use serde_json::{Map, Value};

use super::response::Response;
use crate::{
    text::first_chars,
    tools::document::{normalize_name, parse_document},
};

const MAX_MARKERS: usize = 4;
const MAX_MARKER_CHARS: usize = 1000;

const NEXT_PAGE_HEADERS: [&str; 6] = [
    "x-next-page",
    "x-next-cursor",
    "x-next-token",
    "x-pagination-next",
    "x-ms-continuation",
    "x-ms-continuationtoken",
];

/// Field names, as `normalize_name` returns them.
const MORE_FLAGS: &str = "hasmore hasnext hasnextpage hasmorepages hasmoreitems hasmoreresults \
    more moreresults morerecords moreavailable moreitemsincollection istruncated truncated \
    incompleteresults";
const LAST_FLAGS: &str = "islast islastpage last lastpage endofstream done";
const CURSORS: &str = "next nextpage nextpageurl nextpageuri nextpagelink nextpagetoken \
    nextpagecursor nextcursor nexttoken nexturl nexturi nextlink nextoffset nextmarker \
    nextrecordsurl nextstartingafter odatanextlink continuation continuationtoken \
    nextcontinuationtoken lastevaluatedkey cursor endcursor aftercursor afterurl";
const TOTALS: &str = "totalcount totalresults totalentries totalitems totalrecords totalelements \
    totalsize totalhits odatacount";
const PAGE_COUNTS: &str = "totalpages pagecount pages lastpage numpages";
const PAGE_NUMBERS: &str = "page currentpage pagenumber";
const PAGE_SIZES: &str = "perpage pagesize limit maxresults";
const OFFSETS: &str = "offset startat skip start";

/// A note for the model if there are more pages, with the cursors that lead to them.
pub fn describe_more_pages(response: &Response, body: &str) -> Option<String> {
    let document = parse_document(body).unwrap_or_default();
    let mut markers = find_header_markers(response, get_list_length(&document));
    if contains_list(&document) || body.trim_start().starts_with('<') {
        find_body_markers(&document, "", None, &mut markers);
    }
    let markers = markers.iter().take(MAX_MARKERS).map(|it| first_chars(it, MAX_MARKER_CHARS));
    let markers = markers.collect::<Vec<_>>().join("; ");
    (!markers.is_empty())
        .then(|| format!("This is not the complete list: more pages exist ({markers})."))
}

fn find_header_markers(response: &Response, list_length: Option<u64>) -> Vec<String> {
    let link = response.get_header("link");
    let next_links = link.split('<').filter_map(|link| {
        let (url, parameters) = link.split_once('>')?;
        let relations = parameters.split(';').find_map(|it| it.trim().strip_prefix("rel="))?;
        // Sentry always sends a next link, and marks it if it is empty.
        let is_next =
            relations.split([' ', '"', '\'', ',']).any(|it| it.eq_ignore_ascii_case("next"))
                && !parameters.contains("results=\"false\"");
        is_next.then(|| format!("next page: {url}"))
    });
    let mut markers: Vec<_> = next_links.collect();
    for name in NEXT_PAGE_HEADERS {
        let value = response.get_header(name);
        markers.extend((!value.is_empty()).then(|| format!("{name}: {value}")));
    }

    let get_number = |name| response.get_header(name).parse::<u64>().ok();
    let range = response.get_header("content-range");
    let range_end = range.split_once('/').and_then(|(part, total)| {
        Some((part.rsplit_once('-')?.1.parse::<u64>().ok()?, total.parse::<u64>().ok()?))
    });
    if range_end.is_some_and(|(end, total)| end.saturating_add(1) < total) {
        markers.push(format!("content-range: {range}"));
    } else if let Some((page, page_count)) = get_number("x-page").zip(get_number("x-total-pages")) {
        markers.extend((page < page_count).then(|| format!("page {page} of {page_count}")));
    } else if link.is_empty()
        && let Some(total) =
            ["x-total-count", "x-total", "x-wp-total"].into_iter().find_map(get_number)
        && let Some(length) = list_length.filter(|length| *length < total)
    {
        markers.push(format!("{length} of {total} items"));
    }
    markers
}

/// `outer_length` is the length of the list beside the enclosing object, as for `meta.total_count`.
fn find_body_markers(
    value: &Value,
    path: &str,
    outer_length: Option<u64>,
    markers: &mut Vec<String>,
) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        if item.is_object() && markers.len() < MAX_MARKERS {
            find_body_markers(item, &format!("{path}[{index}]"), None, markers);
        }
    }
    let Some(fields) = value.as_object() else { return };
    let length = get_list_length(value).or(outer_length);
    let join_path = |key: &str| if path.is_empty() { key.into() } else { format!("{path}.{key}") };
    // An item's own `next` or `cursor` is ordinary data, unless the item holds a list.
    let is_item = length.is_none() && path.contains('[');
    let mut is_last = false;
    if !is_item {
        let page = PageFields::new(fields);
        let flag = page.find_more_flag(length.is_some());
        let has_last_flag = |child: &Map<_, _>| {
            PageFields::new(child).find_more_flag(true).is_some_and(|(_, has_more)| !has_more)
        };
        // An explicit flag outranks cursors, which many APIs also send on the last page.
        let mut children = fields.values().filter_map(Value::as_object);
        is_last = flag.map_or_else(
            || path.is_empty() && length.is_some() && children.any(has_last_flag),
            |(_, has_more)| !has_more,
        );
        let keys = [flag.map(|(key, _)| key), page.find_cursor(), page.find_total(length)];
        let keys = keys.into_iter().flatten().filter(|_| !is_last);
        markers.extend(keys.map(|key| format!("{} = {}", join_path(key), fields[key])));
    }
    for (key, field) in fields {
        let is_container =
            field.is_array() || (field.is_object() && !(is_last && key.ends_with("links")));
        if is_container && markers.len() < MAX_MARKERS {
            find_body_markers(field, &join_path(key), length, markers);
        }
    }
}

/// An object's fields, each with its normalised name.
struct PageFields<'a>(Vec<(&'a str, String, &'a Value)>);

impl<'a> PageFields<'a> {
    fn new(fields: &'a Map<String, Value>) -> Self {
        Self(fields.iter().map(|(key, value)| (key.as_str(), normalize_name(key), value)).collect())
    }

    /// The key of a flag, and whether it means that more pages exist.
    fn find_more_flag(&self, has_list: bool) -> Option<(&'a str, bool)> {
        let parse_flag = |value: &Value| value.as_bool().or_else(|| value.as_str()?.parse().ok());
        let flags = self
            .select_fields(MORE_FLAGS)
            .filter_map(|(key, value)| Some((key, parse_flag(value)?)));
        // `done` is Salesforce's flag, and also a field of any task.
        let inverted = (self.select_fields(LAST_FLAGS))
            .filter(|(key, _)| has_list && (*key != "done" || self.get_number(TOTALS).is_some()))
            .filter_map(|(key, value)| Some((key, !parse_flag(value)?)));
        // GitHub's `incomplete_results: false` says nothing about pages.
        let mut flags = flags.chain(inverted);
        flags.find(|(key, has_more)| {
            *has_more || !matches!(*key, "incomplete_results" | "truncated")
        })
    }

    fn find_cursor(&self) -> Option<&'a str> {
        let is_set = |value: &Value| match value {
            Value::String(text) => !text.is_empty(),
            Value::Object(fields) => fields.values().any(|field| !field.is_null()),
            Value::Number(number) => number.as_u64().is_some_and(|number| number > 0),
            _ => false,
        };
        let cursor = self.select_fields(CURSORS).find(|(_, value)| is_set(value));
        // Airtable's cursor is a string named `offset`.
        let offset = || {
            let mut offsets = self.select_fields("offset");
            offsets.find(|(_, value)| value.as_str().is_some_and(|text| text.starts_with("itr")))
        };
        cursor.or_else(offset).map(|(key, _)| key)
    }

    /// The key of a total that is larger than what has been returned so far.
    fn find_total(&self, list_length: Option<u64>) -> Option<&'a str> {
        let (page, size) = (self.get_number(PAGE_NUMBERS), self.get_number(PAGE_SIZES));
        if let Some(((_, page), (key, page_count))) = page.zip(self.get_number(PAGE_COUNTS)) {
            return (page.max(1) < page_count).then_some(key);
        }
        let offset = self.get_number(OFFSETS).map(|(_, offset)| offset);
        // Without other paging fields, `total` is the total of an order.
        let is_paged = page.is_some() || size.is_some() || offset.is_some();
        let (key, total) = self
            .get_number(TOTALS)
            .or_else(|| self.get_number("total count").filter(|_| is_paged))?;
        let earlier_pages = page
            .zip(size)
            .map(|((_, page), (_, size))| page.saturating_sub(1).saturating_mul(size));
        let returned = offset.or(earlier_pages).unwrap_or(0).saturating_add(list_length?);
        (returned < total).then_some(key)
    }

    fn get_number(&self, names: &str) -> Option<(&'a str, u64)> {
        self.select_fields(names).find_map(|(key, value)| {
            Some((key, value.as_u64().or_else(|| value.as_str()?.parse().ok())?))
        })
    }

    /// The fields with one of the space-separated `names`, in the order of `names`.
    fn select_fields(&self, names: &str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let fields = names
            .split(' ')
            .filter_map(|expected| self.0.iter().find(|(_, name, _)| name == expected));
        fields.map(|(key, _, value)| (*key, *value))
    }
}

/// The length of `value`, or of the longest list among its fields.
fn get_list_length(value: &Value) -> Option<u64> {
    let fields = value.as_object().into_iter().flat_map(Map::values);
    fields.chain([value]).filter_map(|value| Some(value.as_array()?.len() as u64)).max()
}

fn contains_list(value: &Value) -> bool {
    value.is_array() || value.as_object().is_some_and(|fields| fields.values().any(contains_list))
}
