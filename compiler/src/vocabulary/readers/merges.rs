//! GPT-2's two files, `vocab.json` and `merges.txt`. Neither says how its pieces are written, nor
//! which are special.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::pieces::Notation;
use super::{WORD_ENDS, no_fixed_bytes, usual_stops};
use crate::error::Error;
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

/// A space, in GPT-2's alphabet.
const SPACE: &str = "\u{120}";

/// Reads the tokenizer into `table`, and returns the stop ids that it suggests.
pub(crate) fn read(pieces: &str, merges: &str, table: &mut Table) -> Result<Vec<u32>, Error> {
    let pieces: BTreeMap<String, u32> = serde_json::from_str(pieces)
        .map_err(|cause| invalid(format!("vocab.json is no map from tokens to ids: {cause}")))?;
    if pieces.contains_key("a</w>") || pieces.contains_key("a@@") {
        return Err(no_fixed_bytes(WORD_ENDS));
    }
    if !pieces.contains_key(SPACE) {
        return Err(invalid("vocab.json is not in the byte alphabet of GPT-2")
            .with_help("give the model's tokenizer.json, which says how tokens are written"));
    }
    let merged: FxHashSet<_> = merges.lines().map(|pair| pair.replace(' ', "")).collect();
    let (notation, mut buffer) = (Notation { byte_level: true, ..Notation::default() }, Vec::new());
    for (piece, &id) in &pieces {
        if table.kind(id) != Kind::Unused {
            return Err(invalid(format!("two tokens have the id {id}")));
        }
        // No text is split into a token that no merge makes.
        let has_brackets = matches!(piece.as_bytes(), [b'<', _, .., b'>'] | [b'[', _, .., b']']);
        if has_brackets && !merged.contains(piece) {
            table.set(id.into(), Kind::Special, piece.as_bytes())?;
        } else {
            table.set(id.into(), Kind::Text, notation.decode(piece, &mut buffer))?;
        }
    }
    Ok(usual_stops(table))
}
