//! The inbox's rows: order, filter, cursor and selection. No I/O and no drawing.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use crate::{
    model::{CallId, CallState, Inbox, InboxItem, MoneyTotals},
    tui::{deferred::drop_in_background, page::Motion},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SortOrder {
    #[default]
    Oldest,
    Newest,
    Amount,
    Marked,
    Tool,
    Requester,
}

impl SortOrder {
    pub const ALL: [(Self, &str); 6] = [
        (Self::Oldest, "oldest first"),
        (Self::Newest, "newest first"),
        (Self::Amount, "largest amount first"),
        (Self::Marked, "marked first"),
        (Self::Tool, "by tool"),
        (Self::Requester, "by requester"),
    ];

    pub fn get_label(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// It outlives the inbox's screen, so the position, the filter and the order are remembered.
#[derive(Default)]
pub struct InboxList {
    /// `None` until the first load.
    inbox: Option<Arc<Inbox>>,
    /// The items that match the filter and are not being decided, in display order.
    rows: Vec<Arc<InboxItem>>,
    cursor: usize,
    order: SortOrder,
    filter: String,
    selection: HashSet<CallId>,
    totals: Totals,
    selected_totals: Totals,
}

#[derive(Default)]
pub struct Totals {
    pub waiting_count: usize,
    pub unknown_count: usize,
    /// Of the waiting calls.
    pub money: MoneyTotals,
}

impl Totals {
    fn compute_totals<'a>(items: impl Iterator<Item = &'a Arc<InboxItem>>) -> Self {
        let (waiting, unknown): (Vec<_>, Vec<_>) =
            items.partition(|it| it.state == CallState::Waiting);
        let money = waiting.iter().filter_map(|item| item.money.as_ref()).collect();
        Self { waiting_count: waiting.len(), unknown_count: unknown.len(), money }
    }
}

impl InboxList {
    pub fn get_inbox(&self) -> Option<&Arc<Inbox>> {
        self.inbox.as_ref()
    }

    pub fn get_rows(&self) -> &[Arc<InboxItem>] {
        &self.rows
    }

    pub fn get_cursor(&self) -> usize {
        self.cursor
    }

    pub fn get_current_item(&self) -> Option<&Arc<InboxItem>> {
        self.rows.get(self.cursor)
    }

    pub fn get_order(&self) -> SortOrder {
        self.order
    }

    pub fn get_filter(&self) -> &str {
        &self.filter
    }

    /// The totals of all rows and of the selected rows.
    pub fn get_totals(&self) -> (&Totals, &Totals) {
        (&self.totals, &self.selected_totals)
    }

    pub fn set_inbox(&mut self, inbox: Arc<Inbox>) {
        drop_in_background(self.inbox.replace(inbox));
    }

    pub fn set_order(&mut self, order: SortOrder) {
        self.order = order;
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.into();
    }

    /// Applies the inbox, the filter and the order. The cursor stays on its call, or else moves to
    /// the next one. A call that is no longer listed or selectable leaves the selection.
    pub fn update_rows(&mut self, is_hidden: impl Fn(&InboxItem) -> bool) {
        let filter = self.filter.to_lowercase();
        let matches = |item: &InboxItem| {
            filter.split_whitespace().all(|word| {
                item.search_text.contains(word)
                    || item.list_marks().any(|it| it.get_label().contains(word))
            })
        };
        let items = self.inbox.iter().flat_map(|inbox| &inbox.items);
        let mut rows: Vec<_> = items.filter(|it| matches(it) && !is_hidden(it)).cloned().collect();
        match self.order {
            SortOrder::Oldest => {}
            SortOrder::Newest => rows.reverse(),
            SortOrder::Amount => {
                rows.sort_by_key(|it| Reverse(it.money.as_ref().map(|it| it.amount)))
            }
            SortOrder::Marked => rows.sort_by_key(|item| is_plain(item)),
            SortOrder::Tool => rows.sort_by(|a, b| a.tool.cmp(&b.tool)),
            SortOrder::Requester => rows.sort_by(|a, b| a.requester.cmp(&b.requester)),
        }
        let mut candidates = self.rows.iter().skip(self.cursor).take(2);
        let index = candidates.find_map(|old| rows.iter().position(|row| row.id == old.id));
        self.cursor = index.unwrap_or(self.cursor).min(rows.len().saturating_sub(1));
        drop_in_background(std::mem::replace(&mut self.rows, rows));
        self.totals = Totals::compute_totals(self.rows.iter());
        let kept = self.list_selected_items().filter(|item| is_plain(item));
        self.set_selection(kept.map(|item| item.id.clone()).collect());
    }

    pub fn move_cursor(&mut self, motion: Motion, page_rows: usize) {
        self.set_cursor(motion.apply_motion(self.cursor, page_rows));
    }

    pub fn set_cursor(&mut self, index: usize) {
        self.cursor = index.min(self.rows.len().saturating_sub(1));
    }

    pub fn is_selected(&self, id: &CallId) -> bool {
        self.selection.contains(id)
    }

    pub fn has_selection(&self) -> bool {
        !self.selection.is_empty()
    }

    /// In display order.
    pub fn list_selected_items(&self) -> impl Iterator<Item = &Arc<InboxItem>> {
        self.rows.iter().filter(|item| self.selection.contains(&item.id))
    }

    /// Toggles the current row and moves down. Returns false if it must be decided singly.
    pub fn toggle_selection(&mut self, is_edited: impl Fn(&CallId) -> bool) -> bool {
        let Some(item) = self.get_current_item().filter(|it| is_plain(it) && !is_edited(&it.id))
        else {
            return false;
        };
        let (id, mut selection) = (item.id.clone(), std::mem::take(&mut self.selection));
        if !selection.remove(&id) {
            selection.insert(id);
        }
        self.set_selection(selection);
        self.set_cursor(self.cursor + 1);
        true
    }

    /// Returns the number of rows that were left out.
    pub fn select_all(&mut self, is_edited: impl Fn(&CallId) -> bool) -> usize {
        let items = self.rows.iter().filter(|item| is_plain(item) && !is_edited(&item.id));
        self.set_selection(items.map(|item| item.id.clone()).collect());
        self.rows.len() - self.selection.len()
    }

    pub fn clear_selection(&mut self) {
        self.set_selection(HashSet::new());
    }

    fn set_selection(&mut self, selection: HashSet<CallId>) {
        self.selection = selection;
        self.selected_totals = Totals::compute_totals(self.list_selected_items());
    }
}

/// Whether the call may be decided in bulk.
fn is_plain(item: &InboxItem) -> bool {
    item.state == CallState::Waiting && item.list_marks().next().is_none()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::{Mark, Money};

    fn create_item(id: &str, amount: i64) -> InboxItem {
        InboxItem {
            id: id.into(),
            conversation: id.into(),
            version: 1,
            revision: 0,
            tool: "refund".into(),
            state: CallState::Waiting,
            summary: id.into(),
            search_text: format!("refund {id}"),
            money: Some(Money { amount: amount.into(), currency: String::new() }),
            created: Timestamp::UNIX_EPOCH,
            batch_row: None,
            requester: None,
            approvers: vec![],
            identity: None,
            marks: vec![],
            is_duplicate: false,
        }
    }

    fn load_items(list: &mut InboxList, items: impl IntoIterator<Item = InboxItem>) {
        let items = items.into_iter().map(Arc::new).collect();
        list.set_inbox(Arc::new(Inbox { items, ..Inbox::default() }));
        list.update_rows(|_| false);
    }

    fn list_selected_ids(list: &InboxList) -> Vec<&str> {
        list.list_selected_items().map(|item| &*item.id).collect()
    }

    #[test]
    fn marked_unknown_and_edited_calls_cannot_be_selected() {
        let mut list = InboxList::default();
        load_items(
            &mut list,
            [
                InboxItem { marks: vec![Mark::FreeText], ..create_item("a", 1) },
                InboxItem { is_duplicate: true, ..create_item("b", 2) },
                InboxItem { state: CallState::Unknown, ..create_item("c", 4) },
                create_item("edited", 8),
                create_item("e", 16),
            ],
        );
        assert!(!list.toggle_selection(|_| false));
        assert_eq!(list.select_all(|id| &**id == "edited"), 4);
        assert_eq!(list_selected_ids(&list), ["e"]);
        let (all, selected) = list.get_totals();
        assert_eq!([&all.money, &selected.money].map(ToString::to_string), ["27", "16"]);
    }

    #[test]
    fn a_selection_never_gains_new_calls_or_keeps_hidden_ones() {
        let mut list = InboxList::default();
        load_items(&mut list, ["x1", "x2", "y3"].map(|id| create_item(id, 1)));
        list.select_all(|_| false);
        let warned = InboxItem { marks: vec![Mark::Warning], ..create_item("x2", 1) };
        load_items(
            &mut list,
            [create_item("x1", 1), warned, create_item("y3", 1), create_item("x4", 1)],
        );
        assert_eq!(list_selected_ids(&list), ["x1", "y3"]);
        for filter in ["REFUND x", ""] {
            list.set_filter(filter);
            list.update_rows(|_| false);
            assert_eq!(list_selected_ids(&list), ["x1"]);
        }
    }

    #[test]
    fn the_cursor_follows_its_call_and_then_moves_to_the_next() {
        let mut list = InboxList::default();
        load_items(&mut list, [create_item("a", 1), create_item("b", 3), create_item("c", 2)]);
        list.set_cursor(1);
        list.set_order(SortOrder::Amount);
        list.update_rows(|_| false);
        assert_eq!((list.get_cursor(), &*list.get_current_item().unwrap().id), (0, "b"));
        list.update_rows(|item| &*item.id == "b");
        assert_eq!(&*list.get_current_item().unwrap().id, "c");
    }
}
