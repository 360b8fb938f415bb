//! Regions' names: as they stand in a path, and as they are compared on every call.

use std::fmt::Write;

use super::error::RegionError;

pub const MAX_NAME_BYTES: usize = 1024;
/// The name of the child that has a region's overlapping calls. No escaped name is like it.
pub const OVERLAPPING_PART: &str = r"\overlap";
/// Up to this length a name is told apart by its two ends, in a few loads and with no `memcmp`.
const SHORT: usize = 16;

/// A name as it stands in a path. Different names stay different.
pub fn escape_name(name: &[u8]) -> String {
    let mut escaped = String::new();
    for chunk in name.utf8_chunks() {
        escaped += &chunk.valid().replace('\\', r"\\").replace('/', r"\/");
        chunk.invalid().iter().for_each(|byte| _ = write!(escaped, r"\x{byte:02x}"));
    }
    escaped
}

pub fn check_name(name: &[u8]) -> Result<(), RegionError> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) { Ok(()) } else { Err(RegionError::BadName) }
}

/// A region's or a unit's name, kept so that it compares quickly.
pub struct Name {
    ends: [u64; 2],
    bytes: Box<[u8]>,
}

impl Name {
    pub fn new(text: &[u8]) -> Self {
        Self { ends: ends(text), bytes: text.into() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub fn is(&self, text: &[u8]) -> bool {
        if text.len() > SHORT {
            return *self.bytes == *text;
        }
        let [first, last] = ends(text);
        self.bytes.len() == text.len() && self.ends[0] == first && self.ends[1] == last
    }
}

/// The first and last bytes, which overlap where the text is short.
#[inline(always)]
fn ends(text: &[u8]) -> [u64; 2] {
    if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last_chunk()) {
        [u64::from_ne_bytes(first), u64::from_ne_bytes(last)]
    } else if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last_chunk()) {
        [u32::from_ne_bytes(first).into(), u32::from_ne_bytes(last).into()]
    } else if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last()) {
        [u16::from_ne_bytes(first).into(), last.into()]
    } else {
        [text.first().map_or(0, |&only| only.into()), 0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_one_byte_are_told_apart() {
        for length in 1..40 {
            let text = vec![b'a'; length];
            let name = Name::new(&text);
            assert!(name.is(&text) && !name.is(&text[1..]));
            for at in 0..length {
                let mut other = text.clone();
                other[at] = b'b';
                assert!(!name.is(&other), "byte {at} of {length}");
            }
        }
    }
}
