//! Scrolling requests.

/// A move through a pane. Negative counts go up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Lines(isize),
    Pages(isize),
    Top,
    End,
}

impl Motion {
    /// Where it leads from `top`, among rows that are all laid out. The caller bounds the result.
    pub fn apply_motion(self, top: usize, page: usize) -> usize {
        match self {
            Self::Lines(rows) => top.saturating_add_signed(rows),
            Self::Pages(pages) => {
                top.saturating_add_signed(pages * page.saturating_sub(1).max(1).cast_signed())
            }
            Self::Top => 0,
            Self::End => usize::MAX,
        }
    }
}
