//! The runtimes whose own annotations pmlib's adapters turn into regions, and what a report says
//! about each.

use std::ops::BitOrAssign;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::wire::wire_struct;

/// One runtime that an adapter serves, such as Kokkos or NVTX.
pub struct Annotation {
    /// As `pmlib run --regions` takes it.
    pub name: &'static str,
    /// Recordings and `adapters/` hold these numbers.
    bit: u64,
    /// The report's note if it gave regions.
    if_given: Option<&'static str>,
    /// The likely reasons if it was asked for and gave none.
    if_absent: &'static str,
}

pub const ANNOTATIONS: [Annotation; 5] = [
    Annotation {
        name: "kokkos",
        bit: 1,
        if_given: None,
        if_absent: "the program ran no Kokkos kernel or region, its Kokkos was built without libdl, or another Kokkos tool is set",
    },
    Annotation {
        name: "nvtx",
        bit: 2,
        if_given: Some(
            "NVTX ranges mark the host's time. GPU work may outlast its range and count in a later one, unless the program waits for it.",
        ),
        if_absent: "the program made no NVTX 3 range, or another tool has NVTX. PyTorch needs emit_nvtx, and Caliper CALI_CONFIG=nvtx",
    },
    Annotation {
        name: "roctx",
        bit: 4,
        if_given: Some(
            "ROCTx ranges mark the host's time. GPU work may outlast its range and count in a later one, unless the program waits for it.",
        ),
        if_absent: "the program made no ROCTx range through a shared library. Caliper needs CALI_CONFIG=roctx",
    },
    Annotation {
        name: "openmp",
        bit: 8,
        if_given: None,
        if_absent: "the program ran no parallel region on a runtime with OMPT. GCC's libgomp has none: run on LLVM's instead, with LD_PRELOAD=libomp.so.5",
    },
    Annotation {
        name: "mpi",
        bit: 16,
        if_given: None,
        if_absent: "the program made no blocking MPI call, or its MPI is linked statically",
    },
];

/// Kokkos gives this bit in place of its own where it didn't fence.
const KOKKOS_UNFENCED: u64 = 32;
const KOKKOS_NOTES: [(u64, &str); 2] = [
    (
        ANNOTATIONS[0].bit,
        "Kokkos was fenced at each region and kernel, so device work lies inside its region but overlaps nothing. PMLIB_KOKKOS_FENCE=0 turns that off.",
    ),
    (
        KOKKOS_UNFENCED,
        "Kokkos was not fenced, so device work may outlast its region and count in a later one. PMLIB_KOKKOS_FENCE=1 fences it.",
    ),
];

/// A set of annotations, as their bits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Annotations(u64);
wire_struct!(Annotations { 0 });

static GIVEN: AtomicU64 = AtomicU64::new(0);

impl Annotations {
    /// Records that the annotations with these `bits` give regions in this process.
    pub fn note_given(bits: u64) {
        GIVEN.fetch_or(bits, Relaxed);
    }

    pub(crate) fn given() -> Self {
        Self(GIVEN.load(Relaxed))
    }

    pub fn named(names: &[&str]) -> Self {
        Self(ANNOTATIONS.iter().filter(|it| names.contains(&it.name)).map(|it| it.bit).sum())
    }

    /// A report's notes, if these annotations gave regions and the user `asked` for those.
    pub(crate) fn notes(self, asked: Self) -> impl Iterator<Item = String> {
        let given = self.0 | if self.0 & KOKKOS_UNFENCED != 0 { ANNOTATIONS[0].bit } else { 0 };
        let note = move |Annotation { name, bit, if_given, if_absent }: &Annotation| {
            if given & bit != 0 {
                return if_given.map(str::to_owned);
            }
            (asked.0 & bit != 0).then(|| format!("--regions {name} gave no region: {if_absent}."))
        };
        let fencing = KOKKOS_NOTES.iter().filter(move |(bit, _)| self.0 & bit != 0);
        fencing.map(|(_, text)| (*text).to_owned()).chain(ANNOTATIONS.iter().filter_map(note))
    }
}

impl BitOrAssign for Annotations {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
