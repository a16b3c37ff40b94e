//! Exactness: on seeded random grammars and vocabularies, every way to get a matcher gives the
//! answers of the Earley oracle.

mod budgets;
mod caches;
mod groups;
mod replay;
mod schemas;
mod script;
mod vocabularies;

use std::panic::{AssertUnwindSafe, catch_unwind};

use cfgzip::{Artifact, CompileOptions, ErrorKind, Limits, Source, compile};
use cfgzip_runtime::{LoadOptions, MatchError, Matcher, Tables};
use cfgzip_tests::generate::{Case, Flavour};
use fastrand::Rng;
use replay::End;
use script::{Action, Length, Script};

const SHORT: Length = Length { actions: 24, bytes: 20 };
const LONG: Length = Length { actions: 500, bytes: 1500 };

#[test]
fn recursive_grammars() {
    let ends = check_seeds(Flavour::Recursive, 0..1000, SHORT);
    // Otherwise the smallest buffer would test neither compaction nor its own end.
    assert!(ends.contains(&End::BufferFull) && ends.contains(&End::Finished));
}

#[test]
fn unicode_grammars() {
    check_seeds(Flavour::Unicode, 0..600, SHORT);
}

#[test]
fn token_terminals() {
    check_seeds(Flavour::Letters, 0..800, SHORT);
}

#[test]
fn a_mask_can_find_the_buffer_full() {
    assert_eq!(check_seeds(Flavour::Letters, 2326..2327, SHORT), [End::BufferFull]);
}

#[test]
fn large_counted_repeats() {
    check_seeds(Flavour::Counted, 0..80, LONG);
}

#[test]
fn repeats_with_many_cuts() {
    check_seeds(Flavour::Blurred, 0..120, Length { actions: 100, bytes: 100 });
}

#[test]
#[ignore = "takes many minutes; run it after changing the automaton, the classes or the matcher"]
fn many_more_seeds() {
    for flavour in [Flavour::Recursive, Flavour::Unicode, Flavour::Letters] {
        check_seeds(flavour, 2000..12_000, SHORT);
    }
    check_seeds(Flavour::Counted, 2000..2400, LONG);
}

/// Returns how the replay in the smallest buffer ended, for each language that is not empty.
fn check_seeds(flavour: Flavour, seeds: std::ops::Range<u64>, length: Length) -> Vec<End> {
    let count = seeds.clone().count();
    let check_seed = |seed| {
        let check = |case: &Case| {
            let outcome = catch_unwind(AssertUnwindSafe(|| check_case(case, length, seed)));
            outcome.unwrap_or_else(|_| Err("a panic, shown above".into()))
        };
        let case = Case::generate(flavour, seed);
        check(&case).unwrap_or_else(|fault| {
            let (case, fault) = shrink(case, fault, |case| check(case).err());
            panic!("{flavour:?}, seed {seed}, shrunk to:\n{case}\n{fault}")
        })
    };
    let ends: Vec<_> = seeds.filter_map(check_seed).collect();
    assert!(ends.len() * 4 > count * 3, "too many of the languages are empty");
    let too_ambiguous = ends.iter().filter(|&&end| end == End::WorkLimit).count();
    assert!(too_ambiguous * 2000 < count, "{too_ambiguous} of the grammars reach the work limit");
    ends
}

fn shrink(
    mut case: Case,
    mut fault: String,
    fails: impl Fn(&Case) -> Option<String>,
) -> (Case, String) {
    const TRIES: usize = 2000;
    let mut tries = 0..TRIES;
    loop {
        let mut candidates = case.simpler().zip(&mut tries);
        let smaller = candidates.find_map(|(case, _)| fails(&case).map(|fault| (case, fault)));
        drop(candidates);
        match smaller {
            Some(smaller) => (case, fault) = smaller,
            None => return (case, fault),
        }
    }
}

fn check_case(case: &Case, length: Length, seed: u64) -> Result<Option<End>, String> {
    let (source, vocabulary) =
        (Source::new("random.gbnf", case.grammar.to_string()), case.vocabulary());
    let build = |inline, threads| {
        let mut options = CompileOptions::default();
        (options.inline, options.threads) = (inline, threads);
        compile(&source, &vocabulary, &options)
    };
    let Some(earley) = case.oracle() else {
        return match build(true, 1) {
            Err(error) if error.kind() == ErrorKind::EmptyLanguage => Ok(None),
            other => Err(format!("the language is empty, but compiling gave {:?}", other.err())),
        };
    };
    let build = |inline, threads| build(inline, threads).map_err(|error| error.to_string());
    let (inlined, plain) = (build(true, 1)?, build(false, 1)?);
    let compress = seed.is_multiple_of(2);
    let file = inlined.to_bytes(compress);
    if build(true, 2)?.to_bytes(compress) != file {
        return Err("two threads give another artifact".into());
    }
    let loaded =
        Artifact::from_bytes(&file, &Limits::default()).map_err(|error| error.to_string())?;

    let script = Script::record(case, earley, length, seed);
    let mut rng = Rng::with_seed(seed);
    let matcher = |artifact: &Artifact| artifact.matcher(&script.options()).unwrap();
    let mut is_too_ambiguous = false;
    let mut finished = |way: &str, end: Result<End, String>| match end {
        Ok(End::Finished) => Ok(()),
        Ok(End::BufferFull) => Err(format!("{way}: a matcher that can grow is full")),
        Ok(End::WorkLimit) => {
            is_too_ambiguous = true;
            Ok(())
        }
        Err(fault) => {
            Err(format!("{way}, stop {:?}, window {}, {fault}", script.stop_ids, script.window))
        }
    };
    finished("inlined", script.replay(matcher(&inlined), |_, _| {}))?;
    finished("not inlined", script.replay(matcher(&plain), |_, _| {}))?;
    let through_copies = script.replay(matcher(&loaded), |matcher, action| {
        if let (Action::Accept(id), 0) = (action, rng.u32(..4)) {
            let mut original = std::mem::replace(matcher, matcher.clone());
            original.accept(*id).unwrap();
        }
    });
    finished("saved, loaded and copied", through_copies)?;
    let with_mates = script.replay(matcher(&inlined), |matcher, action| {
        if let Action::Accept(id) = action {
            *id = class_mate(matcher.tables(), &script.stop_ids, *id, &mut rng);
        }
    });
    finished("with class-mates", with_mates)?;
    if is_too_ambiguous {
        return Ok(Some(End::WorkLimit));
    }
    let file = if rng.bool() { file } else { plain.to_bytes(compress) };
    let end = replay_in_the_smallest_buffer(&file, &script);
    end.map(Some)
        .map_err(|fault| format!("in the smallest buffer, window {}, {fault}", script.window))
}

fn class_mate(tables: &Tables<'_>, stop_ids: &[u32], id: u32, rng: &mut Rng) -> u32 {
    let is_mate = |other: &u32| {
        let stops = stop_ids.contains(&id) || stop_ids.contains(other);
        !stops && tables.class_of(*other) == tables.class_of(id)
    };
    let mates: Vec<_> = (0..tables.vocab_size() as u32).filter(is_mate).collect();
    rng.choice(mates).unwrap_or(id)
}

/// As a caller without an allocator would, and with no ready bitmasks to start from.
fn replay_in_the_smallest_buffer(file: &[u8], script: &Script) -> Result<End, String> {
    let mut options = LoadOptions::default();
    options.base_bytes = 0;
    let mut memory = vec![0xAA; Tables::buffer_len(file, &options).unwrap()];
    let tables = Tables::load(file, &mut memory, &options).unwrap();
    let options = script.options();
    let Err(MatchError::BufferTooShort { needed, .. }) = Matcher::new(&tables, &mut [], &options)
    else {
        return Err("an empty buffer is not refused".into());
    };
    let mut buffers = vec![0xAAAA_AAAA; needed * 3];
    let mut buffers = buffers.chunks_mut(needed);
    let matcher = Matcher::new(&tables, buffers.next().unwrap(), &options).unwrap();
    script.replay(matcher, |matcher, action| {
        if let Action::Rollback(_) = action
            && let Some(buffer) = buffers.next()
        {
            *matcher = matcher.copy_into(buffer).unwrap();
        }
    })
}
