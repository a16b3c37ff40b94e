//! What is kept on each GPU: its handle, and the class maps of the artifacts that were used there.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Mutex, PoisonError};

use cfgzip_runtime::OwnedTables;
use cfgzip_runtime::cuda::{ClassMap, CudaError, Device};

/// One `T` for each device, made on first use.
struct PerDevice<T>(Mutex<BTreeMap<u32, T>>);

impl<T: Clone> PerDevice<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn get(
        &self,
        ordinal: u32,
        make: impl FnOnce() -> Result<T, CudaError>,
    ) -> Result<T, CudaError> {
        Ok(match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => slot.insert(make()?).clone(),
        })
    }
}

pub(crate) fn device(ordinal: u32) -> Result<Device, CudaError> {
    static DEVICES: PerDevice<Device> = PerDevice::new();
    DEVICES.get(ordinal, || Device::open(ordinal))
}

/// An artifact's class map on each device where it has been used.
pub(crate) struct ClassMaps {
    tables: OwnedTables,
    uploaded: PerDevice<ClassMap>,
}

impl ClassMaps {
    pub fn new(tables: &OwnedTables) -> Self {
        Self { tables: tables.clone(), uploaded: PerDevice::new() }
    }

    pub fn on(&self, ordinal: u32) -> Result<ClassMap, CudaError> {
        self.uploaded.get(ordinal, || ClassMap::new(&device(ordinal)?, &self.tables))
    }
}
