//! Dropping the records that are no longer needed.

use super::{
    BOTTOM, END_OF_WALK, FIXED, FRAME, HEADER, LINK, PAIR_COUNT, PositionId, RecordId, Store,
    frame_hash, hash, words_of,
};
use crate::bits::slot_among;

impl Store<'_> {
    /// Drops the records that no root reaches, slides the others down, and updates the roots.
    pub fn compact(&mut self, mut roots: [&mut [PositionId]; 2]) {
        let mut top = END_OF_WALK;
        roots
            .iter()
            .flat_map(|list| list.iter())
            .for_each(|&root| self.mark(root.record(), &mut top));
        while top != END_OF_WALK {
            let record = top;
            top = RecordId(self.words[record.at() + LINK]);
            for edge in 0..self.pairs(record).len() {
                self.mark(self.pairs(record)[edge].1, &mut top);
            }
        }

        // Each live record's link becomes its new place, before anything moves.
        let (mut at, mut to) = (FIXED, FIXED);
        while at < *self.used {
            let len = self.len(at);
            if self.words[at + LINK] != 0 {
                self.words[at + LINK] = to as u32;
                to += len;
                for edge in 0..self.words[at + PAIR_COUNT] as usize {
                    let below = at + HEADER + 2 * edge + 1;
                    self.words[below] = self.new_place(RecordId(self.words[below])).0;
                }
            }
            at += len;
        }
        for root in roots.iter_mut().flat_map(|list| list.iter_mut()) {
            *root = PositionId(self.new_place(root.record()).0);
        }

        self.index.fill(BOTTOM);
        at = FIXED;
        while at < *self.used {
            let len = self.len(at);
            let place = RecordId(core::mem::take(&mut self.words[at + LINK]));
            if place.0 != 0 {
                self.words.copy_within(at..at + len, place.at());
                let hash = match self.kind(place) {
                    FRAME => frame_hash(self.pairs(place), self.register(place)),
                    kind => hash(kind, words_of(self.pairs(place))),
                };
                self.index[slot_among(self.index.len(), hash)] = place;
            }
            at += len;
        }
        *self.used = to;
    }

    fn mark(&mut self, record: RecordId, top: &mut RecordId) {
        if record.at() >= FIXED && self.words[record.at() + LINK] == 0 {
            self.words[record.at() + LINK] = core::mem::replace(top, record).0;
        }
    }

    fn new_place(&self, record: RecordId) -> RecordId {
        if record.at() < FIXED { record } else { RecordId(self.words[record.at() + LINK]) }
    }
}
