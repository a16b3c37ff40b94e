//! Rebuilds the derived part from the core, for an artifact whose tables another release wrote.

use cfgzip_runtime::TokenClasses;
use cfgzip_runtime::format::{Core, Header};

use super::write::assemble;
use crate::classes::Class;
use crate::classes::reach::Reach;
use crate::classes::survey::{Survey, Tokens};
use crate::error::{Error, ErrorKind};
use crate::limits::{Budget, Cancel, Limits};
use crate::tables::MaskTables;
use crate::vocabulary::{MAX_TOKEN_BYTES, Trie};

/// A class has its representative's effect, so the vocabulary is not needed.
pub(super) fn upgrade(
    header: &Header,
    core: &Core<'_>,
    manifest: &[u8],
    limits: &Limits,
) -> Result<Vec<u8>, Error> {
    let budget = Budget::new(limits, None, &Cancel::default());
    let ids = 0..core.class_count() as u32;
    if ids.clone().any(|id| core.bytes_of(id).len() > MAX_TOKEN_BYTES) {
        return Err(Error::new(ErrorKind::Artifact, "the artifact is damaged, in its classes"));
    }
    // The representatives make a vocabulary in which each token's id is its class.
    let trie = Trie::new(ids.len(), |id| Some(core.bytes_of(id)));
    let letters: Vec<u32> = core.classes[..ids.len()].iter().map(|class| class.letter).collect();
    let reach = Reach::new(&core.automaton, &budget)?;
    let survey = Survey::new(
        core.automaton,
        &reach,
        &Tokens { trie: &trie, letters: &letters },
        1,
        &budget,
    )?;
    let mut classes: Vec<_> = ids.map(|id| Class { representative: id, size: 0 }).collect();
    match core.token_classes {
        TokenClasses::Narrow(all) => all.iter().for_each(|&id| classes[id as usize].size += 1),
        TokenClasses::Wide(all) => all.iter().for_each(|&id| classes[id as usize].size += 1),
    }
    let tables = MaskTables::new(core, &reach, &survey, &classes, &budget)?;
    assemble(core, header.vocab_size as usize, &tables.view(), manifest, limits)
}
