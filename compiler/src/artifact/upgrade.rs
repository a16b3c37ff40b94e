//! Rebuilds the derived part from the core, for an artifact whose tables another release wrote.

use cfgzip_runtime::TokenClasses;
use cfgzip_runtime::format::{Core, Header, NO_LETTER};

use super::write::assemble;
use crate::classes::Class;
use crate::classes::effects::{DEAD, Effects};
use crate::classes::reach::Reach;
use crate::error::{Error, ErrorKind};
use crate::limits::{Budget, Cancel, Limits};
use crate::tables::MaskTables;
use crate::vocabulary::MAX_TOKEN_BYTES;

/// A class has its representative's effect, so the vocabulary is not needed.
pub(super) fn upgrade(
    header: &Header,
    core: &Core<'_>,
    manifest: &[u8],
    limits: &Limits,
) -> Result<Vec<u8>, Error> {
    let budget = Budget::new(limits, None, &Cancel::default());
    let reach = Reach::new(&core.automaton, &budget)?;
    let mut effects = Effects::new(core.automaton, &reach, &budget);
    let mut classes = Vec::new();
    for (stored, id) in core.classes[..core.class_count()].iter().zip(0..) {
        let bytes = core.bytes_of(id);
        if bytes.len() > MAX_TOKEN_BYTES {
            return Err(Error::new(ErrorKind::Artifact, "the artifact is damaged, in its classes"));
        }
        let start = if bytes.is_empty() { DEAD } else { effects.identity };
        let as_bytes =
            bytes.iter().try_fold(start, |effect, &byte| effects.step(effect, byte.into()))?;
        let as_letter = match stored.letter {
            NO_LETTER => DEAD,
            letter => effects.step(effects.identity, letter)?,
        };
        classes.push(Class {
            representative: stored.token,
            size: 0,
            letter: stored.letter,
            as_bytes,
            as_letter,
        });
    }
    match core.token_classes {
        TokenClasses::Narrow(all) => all.iter().for_each(|&id| classes[id as usize].size += 1),
        TokenClasses::Wide(all) => all.iter().for_each(|&id| classes[id as usize].size += 1),
    }
    let tables = MaskTables::new(&core.automaton, &reach, &effects, &classes, &budget)?;
    assemble(core, header.vocab_size as usize, &tables.view(), manifest, limits)
}
