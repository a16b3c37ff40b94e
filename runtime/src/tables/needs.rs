//! Guards as one word. Nearly all of a schema's guards ask for one of an object's first slots, or
//! for its end, so one look at the register answers them all.

use bytemuck::{Pod, Zeroable};

use crate::format::register::{COUNT, Guard, LENGTH, REQUIRED, SLOTS, Word, is_done, number};

// The bits below these are the first slots.
const DONE: u32 = 1 << 29;
const ALWAYS: u32 = 1 << 30;
const MORE: u32 = 1 << 31;

/// The offers of which a guard needs one, and whether it can also hold in some other way.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Needs(u32);

/// The first slots that a register lets be taken, and whether its call may return.
#[derive(Clone, Copy)]
pub(crate) struct Offers(u32);

impl Needs {
    pub const NOTHING: Self = Self(ALWAYS);
    pub const UNKNOWN: Self = Self(MORE);

    #[inline]
    pub fn of(guard: Guard, pool: &[Word]) -> Self {
        let of_range = |&[first, last]: &Word| {
            let within = u32::MAX.unbounded_shl(first) & u32::MAX >> (31 - last.min(31));
            within & (DONE - 1) | if last < DONE.ilog2() { 0 } else { MORE }
        };
        let slots = || guard.piece.of(pool).iter().map(of_range).fold(0, |all, own| all | own);
        Self(match guard.kind {
            Guard::ALWAYS => ALWAYS,
            Guard::SLOT => of_range(&[guard.number; 2]),
            Guard::SLOTS => slots(),
            Guard::SLOTS_OR_DONE => slots() | DONE,
            _ => MORE,
        })
    }

    /// `holds` asks the guard itself.
    #[inline(always)]
    pub fn are_met(self, offers: Offers, holds: impl FnOnce() -> bool) -> bool {
        let is_offered = self.0 & offers.0 != 0;
        if self.0 & MORE == 0 { is_offered } else { is_offered || holds() }
    }
}

impl Offers {
    #[inline(always)]
    pub fn of(register: &[Word]) -> Self {
        let Some(first) = register.first_chunk::<{ SLOTS + 1 }>() else {
            return Self(ALWAYS | (DONE * u32::from(is_done(register))));
        };
        let (open, required) = (number(first, SLOTS), number(first, REQUIRED));
        let owed = open & !u64::MAX.unbounded_shl(required.min(64) as u32);
        let free = if number(first, COUNT + 1) > 0 { open } else { owed };
        let done = match required {
            ..=64 => number(first, LENGTH) | number(first, COUNT) | owed == 0,
            _ => is_done(register),
        };
        Self(ALWAYS | (DONE * u32::from(done)) | free as u32 & (DONE - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::register::{Piece, word};

    #[test]
    fn needs_agree_with_their_guards() {
        let (mut rng, mut asked, mut held) = (fastrand::Rng::with_seed(1), 0, 0);
        const CASES: usize = 50_000;
        for _ in 0..CASES {
            let mut register = [[0; 2]; SLOTS + 2];
            register[..REQUIRED].fill_with(|| word(rng.u64(..4) / 3));
            register[REQUIRED] = word(rng.u64(..80) >> rng.u32(..5));
            register[SLOTS..].fill_with(|| word(rng.u64(..) & rng.u64(..) << rng.u32(..64)));
            let register = &register[..rng.usize(..12).min(SLOTS + 2)];
            let mut slot = || rng.u32(..130) >> rng.u32(..4);
            let (pool, number) = ([[slot(), slot()], [slot(), slot()]], slot());
            let piece = Piece { start: 0, len: rng.u32(..=2) };
            let guard = Guard { kind: rng.u32(..=Guard::SLOTS_OR_DONE), number, piece };
            let holds = guard.holds(&pool, register);
            let found = Needs::of(guard, &pool).are_met(Offers::of(register), || {
                asked += 1;
                holds
            });
            assert_eq!(found, holds, "{guard:?} with {pool:?} on {register:?}");
            held += usize::from(holds);
        }
        assert!(asked < CASES / 2 && (CASES / 4..CASES * 3 / 4).contains(&held));
    }
}
