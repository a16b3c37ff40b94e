//! The pipeline, from a grammar's text to an artifact.

use cfgzip_runtime::TokenClasses;
use cfgzip_runtime::format::{self, Core, FIRST_LETTER, NO_LETTER, Spellings};

use crate::artifact::{Artifact, Manifest, NamedTokens, assemble};
use crate::automaton::{self, Automaton, Letters};
use crate::classes::Classes;
use crate::classes::reach::Reach;
use crate::classes::survey::{Survey, Tokens};
use crate::error::{Error, Findings};
use crate::formats::{self, Context};
use crate::limits::Budget;
use crate::options::{CompileOptions, Format, GrammarOptions};
use crate::source::Source;
use crate::tables::MaskTables;
use crate::vocabulary::{Token, Vocabulary};

/// Compiles a grammar for a vocabulary. The same input always gives the same bytes.
///
/// ```
/// use cfgzip::{CompileOptions, Source, Vocabulary, compile};
///
/// let source = Source::new("answer.gbnf", r#"root ::= "yes" | "no""#);
/// let artifact = compile(&source, &Vocabulary::bytes(), &CompileOptions::default())?;
/// let mut matcher = artifact.matcher(&artifact.matcher_options())?;
/// assert!(matcher.accept(b'n'.into())?);
/// assert!(matcher.allows(b'o'.into()) && !matcher.allows(b'e'.into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn compile(
    source: &Source,
    vocabulary: &Vocabulary,
    options: &CompileOptions,
) -> Result<Artifact, Error> {
    run(source, Some(vocabulary), options)
}

/// An artifact that matches bytes and has no tokens. Token terminals stand for their spellings.
pub(crate) fn compile_for_text(
    source: &Source,
    options: &CompileOptions,
) -> Result<Artifact, Error> {
    run(source, None, options)
}

fn run(
    source: &Source,
    vocabulary: Option<&Vocabulary>,
    options: &CompileOptions,
) -> Result<Artifact, Error> {
    let budget = &options.budget();
    let mut findings = Findings::default();
    let threads = options.thread_count();
    let mut build = || build_automaton(source, vocabulary, options, budget, &mut findings);
    let (mut automaton, letters, named) = match vocabulary {
        Some(vocabulary) => vocabulary.build_trie_during(threads, build),
        None => build(),
    }?;
    let modules = std::mem::take(&mut automaton.names);
    let automaton = automaton.view();

    let no_tokens;
    let vocabulary = match vocabulary {
        Some(vocabulary) => {
            let of_bytes = automaton.edges.iter().filter(|edge| edge.lo < FIRST_LETTER);
            let needed = of_bytes.map(|edge| edge.lo as usize..=edge.hi.min(255) as usize);
            findings.warnings.extend(vocabulary.warn_of_unspellable(needed));
            findings.warnings.extend(vocabulary.warn_of_no_stop());
            vocabulary
        }
        None => {
            no_tokens = Vocabulary::from_tokens("no vocabulary", vec![Token::Unused], &[])?;
            &no_tokens
        }
    };
    let format = Format::of(source, &options.grammar);
    let recorded = GrammarOptions { format: Some(format), ..options.grammar.clone() };
    let (text, name) = (format.string_of(source), vocabulary.name());
    let manifest = Manifest::new(text, &recorded, name, modules, &findings.warnings, named);

    let reach = Reach::new(&automaton, budget)?;
    let tokens = Tokens { trie: vocabulary.trie(), letters: letters.of_tokens() };
    let survey = Survey::new(automaton, &reach, &tokens, threads, budget)?;
    let classes = Classes::new(&survey, &tokens, &options.limits)?;
    let file = with_core(automaton, &classes, vocabulary, &letters, &survey, |core| {
        let tables = MaskTables::new(core, &reach, &survey, &classes.list, budget)?;
        assemble(core, vocabulary.size(), &tables.view(), &manifest.encode(), &options.limits)
    })?;
    Artifact::new(file, manifest, findings.warnings, &options.limits)
}

fn build_automaton(
    source: &Source,
    vocabulary: Option<&Vocabulary>,
    options: &CompileOptions,
    budget: &Budget,
    findings: &mut Findings,
) -> Result<(Automaton, Letters, NamedTokens), Error> {
    budget.spend(1)?;
    let parsed = formats::parse(&mut Context {
        source,
        options: &options.grammar,
        budget,
        findings,
        vocabulary,
    });
    if let Some(all) =
        Error::of_all(findings.errors.drain(..).chain(parsed.as_ref().err().cloned()))
    {
        return Err(all);
    }
    let grammar = &parsed?;
    let input = automaton::Input { grammar, source, vocabulary, inline: options.inline, budget };
    let (automaton, letters) = automaton::build(&input, findings).map_err(|first| {
        Error::of_all([first].into_iter().chain(findings.errors.drain(..))).expect("there is one")
    })?;
    let named = vocabulary.map(|it| NamedTokens::new(grammar, it)).unwrap_or_default();
    Ok((automaton, letters, named))
}

/// Lends `then` the artifact's core.
fn with_core<T>(
    automaton: format::Automaton<'_>,
    classes: &Classes<'_>,
    vocabulary: &Vocabulary,
    letters: &Letters,
    survey: &Survey<'_>,
    then: impl FnOnce(&Core<'_>) -> T,
) -> T {
    let bare = |first_byte: usize| format::Class {
        token: 0,
        letter: NO_LETTER,
        first_byte: first_byte as u32,
    };
    let (mut stored, mut class_bytes) = (vec![bare(0)], Vec::new());
    for token in classes.list[1..].iter().map(|class| class.representative) {
        let letter = survey.survives(token, true).then(|| letters.of_tokens()[token as usize]);
        stored.push(format::Class {
            token,
            letter: letter.unwrap_or(NO_LETTER),
            ..bare(class_bytes.len())
        });
        let text = vocabulary.text(token).filter(|_| survey.survives(token, false));
        class_bytes.extend_from_slice(text.unwrap_or_default());
    }
    stored.push(bare(class_bytes.len()));
    let (narrow, wide): (Vec<u16>, Vec<u32>);
    let token_classes = if classes.list.len() <= TokenClasses::NARROW_LIMIT {
        narrow = classes.of_tokens().map(|class| class as u16).collect();
        TokenClasses::Narrow(&narrow)
    } else {
        wide = classes.of_tokens().collect();
        TokenClasses::Wide(&wide)
    };
    let (mut starts, mut bytes, mut sorted) = (Vec::new(), Vec::new(), Vec::new());
    if automaton.registers.has_items() {
        starts.push(0);
        for (class, id) in classes.of_tokens().zip(0..) {
            bytes.extend_from_slice(vocabulary.text(id).filter(|_| class != 0).unwrap_or_default());
            starts.push(bytes.len() as u32);
        }
        let has_bytes = |id: &&u32| starts[**id as usize] < starts[**id as usize + 1];
        sorted.extend(vocabulary.trie().sorted.iter().filter(has_bytes));
    }
    then(&Core {
        fingerprint: vocabulary.fingerprint(),
        stop_ids: vocabulary.stop_ids(),
        automaton,
        classes: &stored,
        class_bytes: &class_bytes,
        token_classes,
        spellings: Spellings { starts: &starts, bytes: &bytes, sorted: &sorted },
    })
}
