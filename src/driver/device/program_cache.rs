//! The programs that a device has built. They are cached in memory only: runtimes keep their own binaries on disk, and
//! a damaged binary crashes POCL.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::Result;
use crate::driver::runtime::lock;
use crate::driver::runtime::status::Owned;

/// A process that pins ever new shapes must not keep every program. Those in use outlive the cache's reference.
const CAPACITY: usize = 512;

/// A translation unit: exactly what the compiler gets, so it is also the cache's key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Unit {
    pub(crate) name: String,
    pub(crate) text: String,
    /// The defines that are passed as `-D` options.
    pub(crate) integers: Vec<(String, i32)>,
    pub(crate) options: Vec<String>,
    /// The other defines, which are in the text, written as options for error messages.
    pub(crate) shown_defines: String,
    pub(crate) is_built_in: bool,
    /// Whether it uses Hopper's instructions.
    pub(crate) is_for_hopper: bool,
}

pub(crate) struct Built {
    pub(crate) pro_que: Owned<ocl::ProQue>,
    pub(crate) unit: Unit,
    pub(crate) log: String,
}

/// Locked while its program is built, so that a thread waits only for the build that it needs.
type Slot = Arc<Mutex<Option<Arc<Built>>>>;

#[derive(Default)]
pub(crate) struct ProgramCache(Mutex<HashMap<Unit, Slot>>);

impl ProgramCache {
    pub(crate) fn get_or_build(&self, unit: &Unit, build: impl FnOnce() -> Result<Built>) -> Result<Arc<Built>> {
        let slot = self.slot(unit);
        let mut slot = lock(&slot);
        match &*slot {
            Some(built) => Ok(built.clone()),
            None => Ok(slot.insert(Arc::new(build()?)).clone()),
        }
    }

    fn slot(&self, unit: &Unit) -> Slot {
        let mut slots = lock(&self.0);
        if let Some(slot) = slots.get(unit) {
            return slot.clone();
        }
        if slots.len() >= CAPACITY {
            slots.clear();
        }
        slots.entry(unit.clone()).or_default().clone()
    }
}
