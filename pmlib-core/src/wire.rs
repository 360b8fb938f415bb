//! The byte encoding of recordings and of messages between ranks. See `docs/recording.md`.

use std::collections::{BTreeMap, VecDeque};

/// Bytes that don't decode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Malformed;

/// Keeps a small message from unpacking into gigabytes.
const MAX_ITEMS: usize = 4 << 20;

/// Reads values from the front of some bytes, which may be damaged.
pub struct Decoder<'a> {
    bytes: &'a [u8],
    items_left: usize,
    /// Format 1's records have no lengths, and lack the later fields.
    pub is_format_1: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, items_left: MAX_ITEMS, is_format_1: false }
    }

    /// Decodes a record with `get`, and passes over the fields that a later version has added.
    pub fn record<T>(
        &mut self,
        get: impl FnOnce(&mut Self) -> Result<T, Malformed>,
    ) -> Result<T, Malformed> {
        if self.is_format_1 {
            return get(self);
        }
        let length = self.get()?;
        let (fields, rest) = self.bytes.split_at_checked(length).ok_or(Malformed)?;
        self.bytes = fields;
        let record = get(self);
        self.bytes = rest;
        record
    }

    /// A field that earlier versions did not write.
    pub fn get_or_default<T: Wire + Default>(&mut self) -> Result<T, Malformed> {
        if self.is_format_1 || self.bytes.is_empty() { Ok(T::default()) } else { self.get() }
    }

    #[inline]
    pub fn get<T: Wire>(&mut self) -> Result<T, Malformed> {
        T::get(self)
    }

    /// What [`put_bytes`] put.
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.get()?;
        self.take(length)
    }

    #[inline]
    fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        self.bytes.split_off(..count).ok_or(Malformed)
    }
}

/// Puts the length before the fields that `put` adds, so that a later version can add more.
pub fn put_record(out: &mut Vec<u8>, put: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    put(out);
    let length = out.len() - start;
    length.put(out);
    out[start..].rotate_left(length);
}

pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().put(out);
    out.extend(bytes);
}

/// A value with a byte encoding. Integers are LEB128 varints, and floats are little-endian.
pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn get(input: &mut Decoder) -> Result<Self, Malformed>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    /// Ignores bytes left over, which is where a later version adds fields.
    fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        Decoder::new(bytes).get()
    }
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        let mut value = 0;
        for (index, &byte) in input.bytes.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                input.bytes = &input.bytes[index + 1..];
                return Ok(value);
            }
        }
        Err(Malformed)
    }
}

impl Wire for usize {
    fn put(&self, out: &mut Vec<u8>) {
        (*self as u64).put(out);
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        input.get::<u64>()?.try_into().map_err(|_| Malformed)
    }
}

impl Wire for u32 {
    fn put(&self, out: &mut Vec<u8>) {
        u64::from(*self).put(out);
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        input.get::<u64>()?.try_into().map_err(|_| Malformed)
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok(input.get::<u64>()? != 0)
    }
}

impl Wire for f64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok(Self::from_le_bytes(input.take(8)?.try_into().map_err(|_| Malformed)?))
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_bytes(self.as_bytes(), out);
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Self::from_utf8(input.bytes()?.to_vec()).map_err(|_| Malformed)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        if input.get::<bool>()? { input.get().map(Some) } else { Ok(None) }
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        let length = input.get()?;
        input.items_left = input.items_left.checked_sub(length).ok_or(Malformed)?;
        (0..length).map(|_| input.get()).collect()
    }
}

impl<T: Wire> Wire for VecDeque<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        input.get::<Vec<T>>().map(Self::from)
    }
}

impl<A: Wire, B: Wire, C: Wire> Wire for (A, B, C) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
        self.2.put(out);
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok((input.get()?, input.get()?, input.get()?))
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok((input.get()?, input.get()?))
    }
}

impl<T: Wire + Default + Copy, const N: usize> Wire for [T; N] {
    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.put(out));
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        let mut items = [T::default(); N];
        for item in &mut items {
            *item = input.get()?;
        }
        Ok(items)
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        for (key, value) in self {
            key.put(out);
            value.put(out);
        }
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok(input.get::<Vec<_>>()?.into_iter().collect())
    }
}

/// Encodes a struct as a record of the fields named, in that order. The order is part of the
/// format. Fields after the semicolon are newer than the record, and take their default if absent.
macro_rules! wire_record {
    ($name:ident { $($field:tt),* $(,)? $(; $($newer:tt),*)? }) => {
        impl $crate::wire::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $crate::wire::put_record(out, |out| {
                    $($crate::wire::Wire::put(&self.$field, out);)*
                    $($($crate::wire::Wire::put(&self.$newer, out);)*)?
                });
            }

            fn get(input: &mut $crate::wire::Decoder) -> Result<Self, $crate::wire::Malformed> {
                input.record(|input| {
                    Ok(Self { $($field: input.get()?,)* $($($newer: input.get_or_default()?,)*)? })
                })
            }
        }
    };
}

/// The same with no length, for what is never stored or can never gain a field.
macro_rules! wire_struct {
    ($name:ident { $($field:tt),* $(,)? }) => {
        impl $crate::wire::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::wire::Wire::put(&self.$field, out);)*
            }

            fn get(input: &mut $crate::wire::Decoder) -> Result<Self, $crate::wire::Malformed> {
                Ok(Self { $($field: input.get()?),* })
            }
        }
    };
}

/// Encodes an enum without fields as the numbers given.
macro_rules! wire_enum {
    ($name:ident { $($variant:ident = $code:literal),* $(,)? }) => {
        impl $crate::wire::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                out.push(match self { $(Self::$variant => $code),* });
            }

            fn get(input: &mut $crate::wire::Decoder) -> Result<Self, $crate::wire::Malformed> {
                match input.get::<u64>()? {
                    $($code => Ok(Self::$variant),)*
                    _ => Err($crate::wire::Malformed),
                }
            }
        }
    };
}

pub(crate) use {wire_enum, wire_record, wire_struct};
