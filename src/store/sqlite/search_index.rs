//! Tells a search which entries are worth reading.
//!
//! The log is cut into blocks, and a block's text into columns of a few kilobytes. Each column
//! has a Bloom filter of its short runs of characters. The filters are stored sideways, one bit of
//! every column together, so that a search reads only the bits that it asks about.
//!
//! A full-text index would cost a batch row more than all its other work, could not find the
//! middle of a word without growing further, and would keep a second copy of the text to erase.

use std::ops::RangeInclusive;

use crate::store::{
    backend::RangeVisitor,
    error::{Error, Result},
    searchable,
    sql::{SqlConnection, SqlValue, params},
};

/// Entries wait until this much JSON has gathered. A search reads those that wait.
const BLOCK_BYTES: i64 = 768 * 1024;
const CHECK_INTERVAL: i64 = 64;
const COLUMN_BYTES: usize = 4096;
/// A text that spans columns repeats this many characters, and the index is asked about no more.
const OVERLAP_CHARS: usize = 40;
const FILTER_BITS: usize = 1 << 14;
/// Bits that share a row of `search_bits`.
const STRIPE_BITS: usize = 32;

/// The first and last entry with text in each column.
type Columns = Vec<(i64, i64)>;

/// Called for each entry as it is appended.
pub(super) fn index_entry(db: &dyn SqlConnection, row_number: i64) -> Result<()> {
    if row_number % CHECK_INTERVAL != 0 {
        return Ok(());
    }
    let first = get_last_indexed_row(db)? + 1;
    let sql = "select sum(octet_length(entry)) from entries where num >= ?1";
    if db.find_value(sql, params![first])? >= Some(BLOCK_BYTES) {
        build_block(db, first..=row_number)?;
    }
    Ok(())
}

/// Rebuilds the blocks that held these deleted entries.
pub(super) fn remove_entries(db: &dyn SqlConnection, mut row_numbers: Vec<i64>) -> Result<()> {
    row_numbers.sort_unstable();
    let mut last_rebuilt = 0;
    for row_number in row_numbers {
        let sql = "select first, last from search_blocks where last >= ?1 order by last limit 1";
        if row_number > last_rebuilt
            && let Some((first, last)) = db.find_row(sql, params![row_number], |row| {
                Ok((row.get_column(0)?, row.get_column(1)?))
            })?
        {
            db.execute_statement("delete from search_blocks where last = ?1", params![last])?;
            db.execute_statement(
                "delete from search_bits where stripe between ?1 and ?2",
                params![get_stripe_key(last, 0), get_stripe_key(last, FILTER_BITS - 1)],
            )?;
            build_block(db, first..=last)?;
            last_rebuilt = last;
        }
    }
    Ok(())
}

/// The block ends at its last existing entry, since SQLite reuses higher row numbers.
fn build_block(db: &dyn SqlConnection, range: RangeInclusive<i64>) -> Result<()> {
    let (mut block, mut last) = (Block::default(), None);
    let sql = "select num, entry from entries where num between ?1 and ?2 order by num";
    db.collect_rows(sql, params![range.start(), range.end()], |row| {
        let row_number = *last.insert(row.get_column(0)?);
        // A corrupt entry is reported by its reader, and must not fail another's write.
        if let Ok(entry) = row.get_json(1) {
            for text in searchable::list_entry_texts(&entry) {
                block.add_text(row_number, &text);
            }
        }
        Ok(())
    })?;
    let Some(last) = last else { return Ok(()) };
    db.execute_statement(
        "insert into search_blocks values (?1, ?2, ?3)",
        params![last, range.start(), serde_json::to_string(&block.columns)?],
    )?;
    for first_bit in (0..FILTER_BITS).step_by(STRIPE_BITS) {
        let slices = (first_bit..first_bit + STRIPE_BITS)
            .flat_map(|bit| block.filters.iter().map(move |filters| filters[bit]));
        db.execute_statement(
            "insert into search_bits values (?1, ?2)",
            params![get_stripe_key(last, first_bit), slices.collect::<Vec<u8>>()],
        )?;
    }
    Ok(())
}

fn get_last_indexed_row(db: &dyn SqlConnection) -> Result<i64> {
    Ok(db.find_value("select max(last) from search_blocks", &[])?.unwrap_or(0))
}

/// Visits each range of entries that may contain `text`, newest first.
pub(super) fn visit_candidates(
    db: &dyn SqlConnection,
    text: &str,
    visit: &mut RangeVisitor,
) -> Result<()> {
    let mut last_unread = get_last_indexed_row(db)?;
    if visit(last_unread + 1..=i64::MAX)?.is_break() {
        return Ok(());
    }
    // An id differs from its neighbours at the end.
    let tail =
        text.char_indices().rev().nth(OVERLAP_CHARS - 1).map_or(text, |(start, _)| &text[start..]);
    // Each is the number of columns that had the bit in the last block, and the bit.
    let mut probes = Vec::new();
    visit_filter_bits(tail, |bit| probes.push((0, bit)));
    probes.sort_unstable();
    probes.dedup();
    for block in
        db.collect_rows("select last from search_blocks order by last desc", &[], |row| {
            row.get_column(0)
        })?
    {
        let Some(matches) = find_matching_columns(db, block, &mut probes)? else { continue };
        let sql = "select columns from search_blocks where last = ?1";
        let columns: Columns =
            db.find_row(sql, params![block], |row| row.get_json(0))?.unwrap_or_default();
        for (column, &(first, last)) in columns.iter().enumerate().rev() {
            let is_match =
                matches.get(column / 8).is_none_or(|bits| bits & (1 << (column % 8)) != 0);
            if is_match && first <= last_unread {
                if visit(first..=last.min(last_unread))?.is_break() {
                    return Ok(());
                }
                last_unread = first - 1;
            }
        }
    }
    Ok(())
}

/// A bit for each column that passes every probe (no bits if there are no probes), or `None` if
/// none does. Updates each probe's column count, so that the rarest is tried first next time.
fn find_matching_columns(
    db: &dyn SqlConnection,
    block: i64,
    probes: &mut [(u32, usize)],
) -> Result<Option<Vec<u8>>> {
    probes.sort_unstable();
    let mut matches = Vec::new();
    for (column_count, bit) in probes {
        let sql = "select bits from search_bits where stripe = ?1";
        let count = db.find_row(sql, params![get_stripe_key(block, *bit)], |row| {
            let stripe = if let SqlValue::Bytes(bytes) = row.get_value(0) { bytes } else { &[] };
            let width = stripe.len() / STRIPE_BITS;
            let slice = &stripe[*bit % STRIPE_BITS * width..][..width];
            matches.resize(width, u8::MAX);
            matches.iter_mut().zip(slice).for_each(|(matches, bits)| *matches &= bits);
            Ok(slice.iter().map(|bits| bits.count_ones()).sum())
        })?;
        *column_count =
            count.ok_or_else(|| Error::Corrupt("part of the search index is missing".into()))?;
        if matches.iter().all(|&bits| bits == 0) {
            return Ok(None);
        }
    }
    Ok(Some(matches))
}

fn get_stripe_key(block: i64, bit: usize) -> i64 {
    let convert = |count: usize| i64::try_from(count / STRIPE_BITS).unwrap_or(i64::MAX);
    block * convert(FILTER_BITS) + convert(bit)
}

#[derive(Default)]
struct Block {
    columns: Columns,
    /// The filters of eight columns at a time, a byte for each bit.
    filters: Vec<Vec<u8>>,
    /// Bytes that still fit the last column.
    remaining_bytes: usize,
}

impl Block {
    fn add_text(&mut self, entry: i64, mut text: &str) {
        while !text.is_empty() {
            if self.remaining_bytes == 0 {
                if self.columns.len().is_multiple_of(8) {
                    self.filters.push(vec![0; FILTER_BITS]);
                }
                self.columns.push((entry, entry));
                self.remaining_bytes = COLUMN_BYTES;
            }
            let cut = (self.remaining_bytes..text.len())
                .find(|&at| text.is_char_boundary(at))
                .unwrap_or(text.len());
            let end = text[cut..]
                .char_indices()
                .nth(OVERLAP_CHARS)
                .map_or(text.len(), |(at, _)| cut + at);
            let column = self.columns.len() - 1;
            let filters = &mut self.filters[column / 8];
            visit_filter_bits(&text[..end], |bit| filters[bit] |= 1 << (column % 8));
            self.columns[column].1 = entry;
            self.remaining_bytes = self.remaining_bytes.saturating_sub(end);
            text = if end == text.len() { "" } else { &text[cut..] };
        }
    }
}

/// The filter bits of a text: runs of three and four characters, or of one and two in scripts
/// where that much is a word. This is part of the file's format.
fn visit_filter_bits(text: &str, mut set: impl FnMut(usize)) {
    // Mixes a run of characters, and sets up to four bits named by 14-bit slices of the hash.
    let mut set_hash_bits = |run: u64, bits: usize| {
        let mixed = run.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = (mixed ^ (mixed >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        for nth in 0..bits {
            set(((hash >> (50 - 14 * nth)) & 0x3FFF) as usize);
        }
    };
    // The last four characters, in 16 bits each.
    let mut run = 0_u64;
    for (index, character) in text.chars().enumerate() {
        // Chinese, Japanese and Korean, which also have no capitals.
        let is_word = matches!(character, '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}');
        run = (run << 16)
            | (u64::from(if is_word { character } else { fold_case(character) }) & 0xFFFF);
        if is_word {
            set_hash_bits(run & 0xFFFF, 1);
            if index >= 1 {
                set_hash_bits(run & 0xFFFF_FFFF, 4);
            }
        } else if index >= 2 {
            set_hash_bits(run & 0xFFFF_FFFF_FFFF, 1);
            if index >= 3 {
                set_hash_bits(run, 2);
            }
        }
    }
}

fn fold_case(character: char) -> char {
    if character.is_ascii() {
        return character.to_ascii_lowercase();
    }
    let mut folded =
        character.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    folded.next().unwrap_or(character)
}
