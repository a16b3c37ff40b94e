//! Bases: the class masks whose token bitmasks the runtime builds when it loads.
//!
//! A step costs a copy of the nearest base and a flip for each token that differs. So the bases
//! are the centres of clusters of likely masks: those along random texts, and each state's own.

use cfgzip_runtime::format::{
    self as bits, Branch, Core, Derived, MAX_BASES, Sketch, Sketcher, Spellings, TokenClasses,
};
use cfgzip_runtime::{Mask, Matcher, MatcherOptions, Tables, cpu};
use fastrand::Rng;

use super::Input;
use crate::automaton::StateId;
use crate::intern::{Id, Interner, Lists, ids};

/// Flipping fewer tokens than this takes no longer than reading one more base into the cache.
const MIN_DISTANCE: u32 = 150;
/// One token of random text for so many words of rows keeps this a small part of a compile.
const WORDS_PER_STEP: usize = 8;
const MAX_STEPS: usize = 8_000;
const MEAN_TEXT_TOKENS: u32 = 200;
/// Of a huge automaton, only evenly spaced rows are tried.
const MAX_ROWS: usize = 2_000;
/// The rows of counted strings whose masks near the maximum are tried too.
const MAX_COUNTED_ROWS: usize = 16;
/// The words of all the likely masks together.
const MAX_SAMPLE_WORDS: usize = 1 << 22;
/// The work for one token, past which a random text is given up.
const MAX_STEP_WORK: u64 = 5_000;

/// Distinct masks, and how often each came up.
#[derive(Default)]
struct Samples {
    masks: Interner<u32>,
    counts: Vec<u32>,
}

impl Samples {
    fn add(&mut self, mask: &[u32]) {
        if self.masks.items().len() < MAX_SAMPLE_WORDS {
            let id = self.masks.intern(mask) as usize;
            self.counts.resize(self.masks.len(), 0);
            self.counts[id] += 1;
        }
    }
}

/// Those that the groups have come first, if the artifact shares the groups.
pub(super) fn choose(input: &Input<'_, '_>, derived: &Derived<'_>) -> Vec<u32> {
    let Input { core, readings, groups, classes, .. } = *input;
    let (words, shares) =
        (bits::words_for(classes.len()), matches!(core.token_classes, TokenClasses::Grouped(_)));
    let mut bases = vec![0; if shares { groups.base_count * words } else { 0 }];
    for (class, id) in classes.iter().zip(0..).filter(|_| shares) {
        for base in bits::wide_ones(groups.in_bases[class.group as usize]) {
            bits::insert(&mut bases[base * words..], id);
        }
    }
    // Only a wide state can have a mask that is far from those.
    let enough = if bases.is_empty() { 2 * MIN_DISTANCE } else { 12 * MIN_DISTANCE };
    let wide =
        classes[1..].iter().filter(|it| readings.survey.survives(it.representative, input.tokens));
    if wide.map(|class| class.size).sum::<u32>() < enough && (shares || groups.base_count == 0) {
        return bases;
    }
    let mut samples = Samples::default();
    match shares {
        true => sample_rows(core, derived, readings.wide_states.iter().copied(), &mut samples),
        false => sample_rows(core, derived, ids(0..derived.states.len() as u32), &mut samples),
    }
    // In JSON a large mask hardly depends on the stack, so random texts would add little.
    if groups.base_count == 0 {
        sample_texts(core, derived, &mut samples);
    }
    let sketcher = Sketcher::new(classes.len(), |class| classes[class as usize].size);
    let (count, nearest) = cpu::widened(
        #[inline(always)]
        || cluster(&sketcher, &samples, bases.chunks(words)),
    );
    let members =
        nearest.iter().zip(0..).filter_map(|(cluster, sample)| Some(((*cluster)? as u32, sample)));
    bases.extend(
        Lists::grouped(count, members).iter().flat_map(|members| majority(&samples, members)),
    );
    bases
}

fn sample_rows(
    core: &Core<'_>,
    derived: &Derived<'_>,
    states: impl Iterator<Item = StateId>,
    samples: &mut Samples,
) {
    let mut rows = Vec::from_iter(states.map(|state| derived.states[state.index()].row));
    rows.sort_unstable();
    rows.dedup();
    let mut mask = vec![0; bits::words_for(core.class_count())];
    let mut counted_rows = 0;
    for &row in rows.iter().step_by(rows.len().div_ceil(MAX_ROWS)) {
        mask.fill(0);
        derived.apply(row, &[], &mut mask);
        let branches = derived.branches.of(row);
        let ample = branches.iter().position(|branch| branch.kind == Branch::AMPLE);
        counted_rows += usize::from(ample.is_some());
        for (at, branch) in branches.iter().enumerate() {
            if branch.kind == Branch::TESTED {
                derived.apply(branch.row, &[], &mut mask);
            }
            if ample.is_some_and(|ample| at > ample) && counted_rows <= MAX_COUNTED_ROWS {
                samples.add(&mask);
            }
        }
        samples.add(&mask);
    }
}

fn sample_texts(core: &Core<'_>, derived: &Derived<'_>, samples: &mut Samples) {
    let tables =
        Tables::for_class_masks(Core { spellings: Spellings::default(), ..*core }, *derived);
    let mut options = MatcherOptions::default();
    (options.stop_ids, options.rollback_window, options.max_work) =
        (Some(&[][..]), 0, MAX_STEP_WORK);
    let mut buffer = vec![0; Matcher::buffer_len(&tables, &options)];
    let Ok(mut matcher) = Matcher::new(&tables, &mut buffer, &options) else { return };
    let mut rng = Rng::with_seed(0);
    for _ in 0..(derived.words.len() / WORDS_PER_STEP).min(MAX_STEPS) {
        let token = matcher.mask().ok().and_then(|mask| {
            samples.add(mask.classes());
            next_token(&mask, &mut rng)
        });
        let goes_on = token.is_some_and(|token| matcher.accept(token) == Ok(true));
        if !goes_on || rng.u32(..MEAN_TEXT_TOKENS) == 0 {
            matcher.reset();
        }
    }
}

/// Mostly each class is as likely as another, which reaches all of the grammar. Now and then it
/// is a token that is common in text, as those with low ids are.
fn next_token(mask: &Mask<'_>, rng: &mut Rng) -> Option<u32> {
    let tries = if rng.u32(..4) == 0 { 30 } else { 0 };
    let ids = mask.tables().vocab_size() as u32;
    let mut common =
        (0..tries).map(|_| rng.u32(..ids) >> rng.u32(..=ids.ilog2().saturating_sub(6)));
    common.find(|&id| mask.allows(id)).or_else(|| {
        let mut left = rng.u32(..mask.classes().iter().map(|word| word.count_ones()).sum::<u32>());
        let class = mask.classes().iter().zip(0..).find_map(|(&word, at)| {
            match left.checked_sub(word.count_ones()) {
                Some(rest) => left = rest,
                None => return bits::ones(word).nth(left as usize).map(|bit| 32 * at + bit),
            }
            None
        });
        Some(mask.tables().representative(class?)?.0)
    })
}

/// Opens clusters one by one, each at the sample that costs most where it is. Returns their
/// number, and the cluster of each sample that is nearer to one than to the empty mask and to
/// the `given` bases.
#[inline(always)]
fn cluster<'g>(
    sketcher: &Sketcher,
    samples: &Samples,
    mut given: impl ExactSizeIterator<Item = &'g [u32]>,
) -> (usize, Vec<Option<usize>>) {
    let sketches: Vec<_> = samples.masks.iter().map(|mask| sketcher.sketch(mask)).collect();
    // A base of its own costs an artifact more memory than all its rows, if it shares the others.
    let min_distance = if given.len() == 0 { MIN_DISTANCE } else { 3 * MIN_DISTANCE };
    let (mut distances, mut nearest) = (vec![u32::MAX; sketches.len()], vec![None; sketches.len()]);
    let (room, mut count, mut centre) = (MAX_BASES - given.len(), 0, (Sketch::default(), None));
    loop {
        for ((distance, nearest), sketch) in distances.iter_mut().zip(&mut nearest).zip(&sketches) {
            let found = sketcher.distance(&centre.0, sketch);
            if found < *distance {
                (*distance, *nearest) = (found, centre.1);
            }
        }
        if let Some(base) = given.next() {
            centre.0 = sketcher.sketch(base);
            continue;
        }
        let far = (0..sketches.len()).filter(|&sample| distances[sample] >= min_distance);
        let cost =
            |&sample: &usize| u64::from(distances[sample]) * u64::from(samples.counts[sample]);
        match far.max_by_key(cost).filter(|_| count < room) {
            Some(sample) => centre = (sketches[sample], Some(count)),
            None => return (count, nearest),
        }
        count += 1;
    }
}

/// The classes that most of a cluster's samples have.
fn majority(samples: &Samples, members: &[u32]) -> Vec<u32> {
    let count = |sample: &u32| samples.counts[*sample as usize];
    let total: u32 = members.iter().map(count).sum();
    let commonest = members.iter().max_by_key(|sample| count(sample)).expect("it has its centre");
    let mut base = samples.masks.get(*commonest).to_vec();
    if 2 * count(commonest) >= total {
        return base;
    }
    // Members are alike, so it is quick to count only where they differ from that one.
    let mut votes_to_flip = vec![0; 32 * base.len()];
    for sample in members {
        for (at, (word, own)) in base.iter().zip(samples.masks.get(*sample)).enumerate() {
            bits::ones(word ^ own)
                .for_each(|bit| votes_to_flip[32 * at + bit as usize] += count(sample));
        }
    }
    for (word, votes) in base.iter_mut().zip(votes_to_flip.chunks(32)) {
        *word ^= votes
            .iter()
            .zip(0..)
            .map(|(&votes, bit)| u32::from(2 * votes > total) << bit)
            .sum::<u32>();
    }
    base
}
