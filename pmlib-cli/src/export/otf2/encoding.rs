//! The bytes of OTF2 3.0: packed numbers, records, and the chunks that hold them.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub const UNDEFINED: u64 = u64::MAX;
/// The least that the format allows. Readers hold a chunk for every location.
pub const EVENT_CHUNK_BYTES: usize = 256 << 10;
pub const DEFINITION_CHUNK_BYTES: usize = 4 << 20;
pub const OPENING: [u8; 2] = [0x03, 0x42];
pub const CLOSING: [u8; 2] = [0x02, 0x01];

/// A value in a record. `Packed` numbers take as few bytes as they need, and `Plain` ones 8.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    Byte(u8),
    Packed(u64),
    Plain(u64),
    Text(&'a str),
}

pub fn put(out: &mut Vec<u8>, fields: &[Field]) {
    for &field in fields {
        match field {
            Field::Byte(byte) => out.push(byte),
            Field::Packed(UNDEFINED) => out.push(0xff),
            Field::Packed(number) => {
                let length = 8 - number.leading_zeros() as usize / 8;
                out.push(length as u8);
                out.extend(&number.to_le_bytes()[..length]);
            }
            Field::Plain(number) => out.extend(number.to_le_bytes()),
            Field::Text(text) => {
                // A record must fit a chunk.
                let text: String = text.chars().take(1 << 15).collect();
                out.extend(text.replace('\0', r"\0").bytes().chain([0]));
            }
        }
    }
}

/// Appends a record that states its length.
pub fn put_record(out: &mut Vec<u8>, kind: u8, fields: &[Field]) {
    out.extend([kind, 0xff]);
    let body = out.len();
    put(out, fields);
    match out.len() - body {
        length @ ..255 => out[body - 1] = length as u8,
        length => drop(out.splice(body..body, (length as u64).to_le_bytes())),
    }
}

/// A file of events or of definitions.
pub struct ChunkFile {
    file: File,
    holds_events: bool,
    chunk: Vec<u8>,
    /// How many came before this chunk.
    earlier: u64,
    count: u64,
}

impl ChunkFile {
    const HEAD_BYTES: usize = 18;

    pub fn create(path: &Path) -> io::Result<Self> {
        let holds_events = path.extension().is_some_and(|extension| extension == "evt");
        Ok(Self {
            file: File::create(path)?,
            holds_events,
            chunk: Vec::new(),
            earlier: 0,
            count: 0,
        })
    }

    /// Adds one definition, or one event with its time.
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        let size = if self.holds_events { EVENT_CHUNK_BYTES } else { DEFINITION_CHUNK_BYTES };
        if Self::HEAD_BYTES + self.chunk.len() + bytes.len() + CLOSING.len() > size {
            self.chunk.resize(size - Self::HEAD_BYTES, 0);
            self.write_chunk()?;
        }
        self.chunk.extend(bytes);
        self.count += 1;
        Ok(())
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let (first, last) = if self.holds_events { (self.earlier + 1, self.count) } else { (1, 0) };
        let mut head = OPENING.to_vec();
        put(&mut head, &[Field::Plain(first), Field::Plain(last)]);
        self.file.write_all(&head)?;
        self.file.write_all(&self.chunk)?;
        self.chunk.clear();
        self.earlier = self.count;
        Ok(())
    }

    /// Returns how many were added.
    pub fn finish(mut self) -> io::Result<u64> {
        self.chunk.extend(CLOSING);
        self.write_chunk()?;
        Ok(self.count)
    }
}
