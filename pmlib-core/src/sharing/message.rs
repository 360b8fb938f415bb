//! What a group's processes tell each other.

use super::windows::WindowEvent;
use crate::account::Ending;
use crate::clock::Nanos;
use crate::load::Load;
use crate::marks::Activity;
use crate::process::Header;
use crate::timeline::Span;
use crate::wire::{Decoder, Malformed, Wire, put_bytes};

/// What is posted to the mailbox. All but `Cut` and `Load` are about one process.
pub enum Message {
    /// The process has started, with this place in the group and this key of its team.
    Join {
        header: Box<Header>,
        place: usize,
        team: u64,
    },
    /// What it did since a time, which is the `until` of its previous activity.
    Activity(Nanos, Activity),
    /// A batch, as a recording has it.
    Samples(Vec<u8>),
    End(Ending),
    /// The last activity and the end of a process that died, as another found them.
    Death(Nanos, Activity, Ending),
    /// Ends a stretch within this time, as late as all have posted what they did.
    Cut(Span),
    /// The process's number for a window, what happens to it, and when.
    Window(u64, WindowEvent, Nanos),
    Load(Load),
}

impl Wire for Message {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Join { header, place, team } => {
                (0_u64, *place, *team).put(out);
                header.put(out);
            }
            Self::Activity(since, activity) => {
                (1_u64, *since).put(out);
                activity.put(out);
            }
            Self::Samples(batch) => {
                2_u64.put(out);
                put_bytes(batch, out);
            }
            Self::End(ending) => {
                3_u64.put(out);
                ending.put(out);
            }
            Self::Death(since, activity, ending) => {
                (4_u64, *since).put(out);
                activity.put(out);
                ending.put(out);
            }
            Self::Cut(within) => (5_u64, *within).put(out),
            Self::Window(number, event, at) => (7_u64, (*number, *event, *at)).put(out),
            Self::Load(load) => (6_u64, *load).put(out),
        }
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        Ok(match input.get::<u64>()? {
            0 => Self::Join {
                place: input.get()?,
                team: input.get()?,
                header: Box::new(input.get()?),
            },
            1 => Self::Activity(input.get()?, input.get()?),
            2 => Self::Samples(input.bytes()?.to_vec()),
            3 => Self::End(input.get()?),
            4 => Self::Death(input.get()?, input.get()?, input.get()?),
            5 => Self::Cut(input.get()?),
            6 => Self::Load(input.get()?),
            7 => Self::Window(input.get()?, input.get()?, input.get()?),
            _ => return Err(Malformed),
        })
    }
}
