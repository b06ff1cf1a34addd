//! Byte scanning that handles many bytes per step, so that no branch depends on a word's length.

use std::ops::RangeInclusive;

const CHUNK_LENGTH: usize = 64;
/// The lowest bit of each byte.
const LOW_BITS: u64 = u64::MAX / 255;

/// The offsets of the bytes that pass `test`, which also gets the previous byte (0 at the start).
pub fn find_offsets(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> impl Iterator<Item = usize> {
    let (mut end, mut hits) = (0, 0_u64);
    std::iter::from_fn(move || {
        while hits == 0 {
            let length = bytes.len().checked_sub(end).filter(|&it| it > 0)?.min(CHUNK_LENGTH);
            // The previous byte and the chunk. A fixed length lets the compiler vectorize the tests.
            let mut padded = [0; CHUNK_LENGTH + 1];
            let window = end.checked_sub(1).and_then(|start| bytes[start..].first_chunk());
            let window: &[u8; CHUNK_LENGTH + 1] = window.unwrap_or_else(|| {
                padded[0] = bytes[..end].last().copied().unwrap_or(0);
                padded[1..=length].copy_from_slice(&bytes[end..end + length]);
                &padded
            });
            let mut flags = [0; CHUNK_LENGTH];
            for (index, flag) in flags.iter_mut().enumerate() {
                *flag = test(window[index], window[index + 1]).into();
            }
            hits = pack_flags(&flags) & (u64::MAX >> (CHUNK_LENGTH - length));
            end += CHUNK_LENGTH;
        }
        let offset = end - CHUNK_LENGTH + hits.trailing_zeros() as usize;
        hits &= hits - 1;
        Some(offset)
    })
}

/// Each 0 or 1 as a bit, the first lowest.
fn pack_flags(flags: &[u8; CHUNK_LENGTH]) -> u64 {
    // The product gathers the low bit of each of eight bytes in its top byte.
    let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rfold(0, |bits, &eight| bits << 8 | gather(eight))
}

/// The first eight bytes as a little-endian number, padded with zeros.
#[inline]
pub fn read_block(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or_else(
        || bytes.iter().rfold(0, |block, &byte| block << 8 | u64::from(byte)),
        |&block| u64::from_le_bytes(block),
    )
}

/// The leading bytes of `block` that are in the ASCII `range`, with the others cleared, and their
/// number.
#[inline]
pub fn take_run(block: u64, range: RangeInclusive<u8>) -> (u64, usize) {
    // The top bit of each byte of a sum tells whether that byte reached a bound.
    let ascii = block & (LOW_BITS * 0x7F);
    let from_start = ascii + LOW_BITS * u64::from(0x80 - range.start());
    let past_end = ascii + LOW_BITS * u64::from(0x7F - range.end());
    let outside = (!from_start | past_end | block) & (LOW_BITS * 0x80);
    let mask = (outside.isolate_lowest_one() >> 7).wrapping_sub(1);
    (block & mask, outside.trailing_zeros() as usize / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_scans_equal_bytewise_ones() {
        let mut random = fastrand::Rng::with_seed(16);
        for length in 0..200 {
            let bytes: Vec<u8> = (0..length).map(|_| b"az`{A\xE1m"[random.usize(..7)]).collect();
            let get_previous = |offset: usize| bytes[..offset].last().copied().unwrap_or(0);
            let expected = (0..length).filter(|&offset| get_previous(offset) >= bytes[offset]);
            assert!(find_offsets(&bytes, |previous, byte| previous >= byte).eq(expected));
            let run_length = bytes.iter().take(8).take_while(|it| it.is_ascii_lowercase()).count();
            let expected = (read_block(&bytes[..run_length]), run_length);
            assert_eq!(take_run(read_block(&bytes), b'a'..=b'z'), expected);
        }
    }
}
