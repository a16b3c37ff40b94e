//! An automaton and a vocabulary, made into the tables that matchers run on.

use std::sync::Arc;

use cfgzip_runtime::format::{self, Core, Derived, FIRST_LETTER, NO_LETTER};
use cfgzip_runtime::{Compiled, OwnedTables};

use super::Manifest;
use super::write::{assemble, check_size};
use crate::automaton::{self, Automaton, Letters, View};
use crate::classes::reach::Reach;
use crate::classes::survey::Tokens;
use crate::classes::{self, Class, ClassMap, Readings};
use crate::error::Error;
use crate::limits::{self, Budget};
use crate::tables::{self, MaskTables};
use crate::vocabulary::groups::Groups;
use crate::vocabulary::{Spellings, Vocabulary};

/// The owned form of [`Core`], but for its automaton.
struct TokenTables {
    fingerprint: [u8; 32],
    stop_ids: Vec<u32>,
    classes: Vec<format::Class>,
    class_bytes: Vec<u8>,
    map: ClassMap,
    groups: Arc<Groups>,
    spellings: Option<Arc<Spellings>>,
}

impl TokenTables {
    fn core<'a>(&'a self, automaton: format::Automaton<'a>) -> Core<'a> {
        Core {
            fingerprint: self.fingerprint,
            stop_ids: &self.stop_ids,
            automaton,
            classes: &self.classes,
            class_bytes: &self.class_bytes,
            token_classes: self.map.view(&self.groups),
            spellings: self.spellings.as_deref().map(Spellings::view).unwrap_or_default(),
        }
    }
}

struct Bound {
    automaton: Automaton,
    tokens: TokenTables,
    masks: MaskTables,
    texts: Option<Arc<Spellings>>,
    manifest: Arc<Manifest>,
}

impl Compiled for Bound {
    fn parts(&self) -> (Core<'_>, Derived<'_>) {
        (self.tokens.core(self.automaton.view()), self.masks.view())
    }

    fn texts(&self) -> format::Spellings<'_> {
        self.texts.as_deref().map(Spellings::view).unwrap_or_default()
    }

    fn to_file(&self) -> Vec<u8> {
        let (core, derived) = self.parts();
        assemble(&core, &derived, &self.manifest.encode())
    }

    fn own_bytes(&self) -> usize {
        let (core, derived) = self.parts();
        let mut bytes = self.tokens.map.heap_bytes();
        let token_classes = format::TokenClasses::Narrow(&[]);
        Core { token_classes, spellings: Default::default(), ..core }
            .write(&mut |it| bytes += it.len());
        derived.write(&mut |it| bytes += it.len());
        bytes
    }
}

pub(crate) fn bind(
    automaton: Automaton,
    letters: &Letters,
    vocabulary: &Vocabulary,
    manifest: Arc<Manifest>,
    threads: usize,
    budget: &Budget,
) -> Result<OwnedTables, Error> {
    let groups = match automaton.generics[..] {
        [] => vocabulary.no_groups(),
        _ => vocabulary.groups(|trie| {
            let all = automaton::of_all_generics();
            classes::find_groups(&View(all.view()), &all.generics, trie)
        }),
    };
    let generics = automaton.generics.iter();
    let generics =
        Vec::from_iter(generics.map(|&(it, module)| (module, &groups.modules[it as usize])));
    let (view, tokens) =
        (automaton.view(), &Tokens { trie: vocabulary.trie(), letters: letters.of_tokens() });
    let reach = &Reach::new(&view, budget)?;
    let readings = Readings::new(View(view), reach, &generics, tokens, threads, budget)?;
    let (classes, is_no_text) = readings.classes(groups, tokens);
    limits::check("classes", budget.limits.classes, classes.len() as u64, "the number of classes")?;

    let (stored, class_bytes) = representatives(&classes.list, |token| {
        let is_letter = !is_no_text.is_empty() && readings.survey.survives_as_letter(token, tokens);
        let text = vocabulary.text(token).filter(|_| is_no_text.get(token as usize) != Some(&true));
        (
            if is_letter { tokens.letters[token as usize] } else { NO_LETTER },
            text.unwrap_or_default(),
        )
    });
    let own = TokenTables {
        fingerprint: vocabulary.fingerprint(),
        stop_ids: vocabulary.stop_ids().to_vec(),
        classes: stored,
        class_bytes,
        map: classes.map(),
        groups: groups.clone(),
        spellings: view.registers.has_items().then(|| vocabulary.spellings().clone()),
    };
    let core = &own.core(view);
    let input = tables::Input {
        core,
        reach,
        readings: &readings,
        tokens,
        groups,
        classes: &classes.list,
        budget,
    };
    let masks = MaskTables::new(&input, |token| classes.of(token))?;
    check_size(core, &masks.view(), manifest.encoded_len(), &budget.limits)?;
    drop((readings, classes));
    // Like the groups, these are made once for a vocabulary, by the first grammar with JSON in it.
    let is_plain = view.symbol_count == FIRST_LETTER && !view.registers.has_parts();
    let texts = (is_plain && !generics.is_empty()).then(|| vocabulary.spellings().clone());
    Ok(OwnedTables::compiled(Box::new(Bound { automaton, tokens: own, masks, texts, manifest })))
}

/// The classes as the core has them. `read` gives a token's letter and bytes.
fn representatives<'t>(
    classes: &[Class],
    read: impl Fn(u32) -> (u32, &'t [u8]),
) -> (Vec<format::Class>, Vec<u8>) {
    let mut stored = Vec::with_capacity(classes.len() + 1);
    let mut bytes = Vec::with_capacity(5 * classes.len());
    stored.push(format::Class { token: 0, letter: NO_LETTER, first_byte: 0 });
    for token in classes[1..].iter().map(|class| class.representative) {
        let (letter, text) = read(token);
        stored.push(format::Class { token, letter, first_byte: bytes.len() as u32 });
        bytes.extend_from_slice(text);
    }
    stored.push(format::Class { first_byte: bytes.len() as u32, ..stored[0] });
    (stored, bytes)
}
