//! Checksummed frames. Each stands alone, so many processes can append to one file, and a reader
//! can find its way back after damage.

use std::io::{self, Read, Seek, SeekFrom};

use crate::wire::{Decoder, Wire};

pub const VERSION: u8 = 2;
const MAX_PAYLOAD: usize = 64 << 20;
const MAGIC: &[u8; 4] = b"PMLB";
const HEAD: usize = 26;

/// Appends a frame. A payload past the limit is refused.
pub fn put_frame(out: &mut Vec<u8>, kind: u8, process: u64, payload: &[u8]) -> io::Result<()> {
    if payload.len() > MAX_PAYLOAD {
        return Err(io::Error::other("a record is larger than the limit of 64 MiB"));
    }
    let start = out.len();
    out.extend(MAGIC);
    out.extend([VERSION, kind]);
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend(process.to_le_bytes());
    out.extend(crc32fast::hash(payload).to_le_bytes());
    out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
    out.extend(payload);
    Ok(())
}

/// One record as it is in the file, with its checksums verified.
pub struct Frame<'a> {
    pub version: u8,
    pub kind: u8,
    pub process: u64,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn decoder(&self) -> Decoder<'a> {
        let mut decoder = Decoder::new(self.payload);
        decoder.is_format_1 = self.version < 2;
        decoder
    }

    pub fn decode<T: Wire>(&self) -> Option<T> {
        self.decoder().get().ok()
    }
}

/// Reads whole frames, and resynchronises at the next `MAGIC` after damage.
pub struct FrameReader<R> {
    input: R,
    buffer: Vec<u8>,
    /// How much of the buffer has been dealt with.
    used: usize,
    ended: bool,
    /// Bytes passed over because they were in no whole frame.
    pub damaged: u64,
    /// No whole frame has come since the last damaged byte.
    pub is_in_damage: bool,
    /// Bytes of payloads whose checksum was wrong.
    checked_in_vain: u64,
}

impl<R: Read + Seek> FrameReader<R> {
    /// Reads the first `length` bytes, so that two passes over a growing file see the same.
    pub fn new(mut input: R, length: u64) -> io::Result<FrameReader<io::Take<R>>> {
        input.seek(SeekFrom::Start(0))?;
        let input = input.take(length);
        Ok(FrameReader {
            input,
            buffer: Vec::new(),
            used: 0,
            ended: false,
            damaged: 0,
            is_in_damage: false,
            checked_in_vain: 0,
        })
    }
}

impl<R: Read> FrameReader<R> {
    /// Whether `count` more bytes are in the buffer, after reading if need be.
    fn has(&mut self, count: usize) -> io::Result<bool> {
        if self.buffer.len() - self.used < count && !self.ended {
            self.buffer.drain(..self.used);
            self.used = 0;
            let wanted = count + (64 << 10);
            self.ended =
                (&mut self.input).take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        }
        Ok(self.buffer.len() - self.used >= count)
    }

    fn skip(&mut self, count: usize) {
        self.used += count;
        self.damaged += count as u64;
        self.is_in_damage |= count > 0;
    }

    pub fn next(&mut self) -> io::Result<Option<Frame<'_>>> {
        while self.has(HEAD)? {
            let mut head = [0; HEAD];
            head.copy_from_slice(&self.buffer[self.used..][..HEAD]);
            let number = |at: usize, bytes: usize| {
                head[at..at + bytes].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
            };
            let is_head =
                head.starts_with(MAGIC) && u64::from(crc32fast::hash(&head[..22])) == number(22, 4);
            let length = number(6, 4) as usize;
            if !is_head || length > MAX_PAYLOAD || !self.has(HEAD + length)? {
                let rest = &self.buffer[self.used + 1..];
                self.skip(1 + rest.iter().position(|&byte| byte == MAGIC[0]).unwrap_or(rest.len()));
                continue;
            }
            let payload = self.used + HEAD..self.used + HEAD + length;
            if u64::from(crc32fast::hash(&self.buffer[payload.clone()])) == number(18, 4) {
                (self.used, self.is_in_damage) = (payload.end, false);
                let (version, kind, process) = (head[4], head[5], number(10, 8));
                return Ok(Some(Frame { version, kind, process, payload: &self.buffer[payload] }));
            }
            // A frame that was cut short has other processes' frames where its end should be. Looking
            // inside is rationed, so that no file takes quadratic time.
            self.checked_in_vain += length as u64;
            let may_look_inside = self.checked_in_vain <= 4 * self.damaged + 2 * MAX_PAYLOAD as u64;
            self.skip(if may_look_inside { HEAD } else { HEAD + length });
        }
        self.skip(self.buffer.len() - self.used);
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payloads(bytes: &[u8]) -> (Vec<Vec<u8>>, u64) {
        let mut reader = FrameReader::new(io::Cursor::new(bytes), u64::MAX).unwrap();
        let mut found = Vec::new();
        while let Some(frame) = reader.next().unwrap() {
            found.push(frame.payload.to_vec());
        }
        (found, reader.damaged)
    }

    fn three_frames() -> Vec<u8> {
        let mut bytes = Vec::new();
        (1..=3).for_each(|fill| put_frame(&mut bytes, 1, 7, &[fill; 40]).unwrap());
        bytes
    }

    #[test]
    fn a_file_cut_anywhere_opens_up_to_its_last_whole_frame() {
        let bytes = three_frames();
        for length in 0..=bytes.len() {
            let (found, damaged) = payloads(&bytes[..length]);
            assert_eq!((found.len(), damaged as usize), (length / 66, length % 66));
        }
    }

    #[test]
    fn any_changed_byte_costs_exactly_its_frame() {
        for at in 66..132 {
            let mut bytes = three_frames();
            bytes[at] ^= 0x10;
            assert_eq!(payloads(&bytes), (vec![vec![1; 40], vec![3; 40]], 66));
        }
    }

    #[test]
    fn frames_appended_after_a_torn_one_are_found() {
        let bytes = [&three_frames()[..40], &three_frames()].concat();
        assert_eq!(payloads(&bytes).0.len(), 3);
    }
}
