//! Where a matcher keeps its tables and its buffer.

use crate::tables::Tables;

/// The memory of a [`Matcher`](crate::Matcher): borrowed from the caller, or with the `std`
/// feature, owned.
pub trait Memory: Access {}

/// Not exported, so only this crate implements [`Memory`].
pub trait Access {
    #[doc(hidden)]
    fn tables(&self) -> &Tables<'_>;
    #[doc(hidden)]
    fn buffer(&self) -> &[u32];
    #[doc(hidden)]
    fn split(&mut self) -> (&Tables<'_>, &mut [u32]);
    /// Lengthens the buffer, keeping its contents; false if it cannot.
    #[doc(hidden)]
    fn grow(&mut self) -> bool;
}

/// Memory that belongs to the caller, and never grows.
pub struct Borrowed<'a> {
    pub(super) tables: &'a Tables<'a>,
    pub(super) buffer: &'a mut [u32],
}

impl Memory for Borrowed<'_> {}

impl Access for Borrowed<'_> {
    fn tables(&self) -> &Tables<'_> {
        self.tables
    }

    fn buffer(&self) -> &[u32] {
        self.buffer
    }

    fn split(&mut self) -> (&Tables<'_>, &mut [u32]) {
        (self.tables, self.buffer)
    }

    fn grow(&mut self) -> bool {
        false
    }
}
