//! Bases: the class masks whose token bitmasks the runtime builds when it loads.
//!
//! A step costs a copy of the nearest base and a flip for each token that differs. So the bases
//! are the centres of clusters of likely masks: those along random texts, and each state's own.

use cfgzip_runtime::format::{self as bits, Core, Derived, MAX_BASES, Sketcher, Sketches};
use cfgzip_runtime::{Matcher, MatcherOptions, Tables};

use crate::automaton::walk::{self, Distances};
use crate::classes::Class;
use crate::intern::{Interner, Lists};

/// Flipping fewer tokens than this takes no longer than reading one more base into the cache.
const MIN_DISTANCE: u32 = 150;
/// One byte of random text for so many words of rows keeps this a small part of a compile.
const WORDS_PER_STEP: usize = 8;
const MAX_STEPS: usize = 8_000;
/// Of a huge automaton, only evenly spaced rows are tried.
const MAX_ROWS: usize = 2_000;
/// The words of all the likely masks together.
const MAX_SAMPLE_WORDS: usize = 1 << 22;
/// The work for one byte, past which a random text is given up.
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

pub(super) fn choose(core: &Core<'_>, derived: &Derived<'_>, classes: &[Class]) -> Vec<u32> {
    // No mask of so few tokens is far from the empty one.
    if classes[1..].iter().map(|class| class.size).sum::<u32>() < 2 * MIN_DISTANCE {
        return Vec::new();
    }
    let mut samples = Samples::default();
    sample_rows(core, derived, &mut samples);
    sample_texts(core, derived, &mut samples);
    let sketcher = Sketcher::new(classes.len(), |class| classes[class as usize].size);
    let (count, nearest) = cluster(&sketcher, &samples);
    let members =
        nearest.iter().zip(0..).filter_map(|(cluster, sample)| Some(((*cluster)? as u32, sample)));
    Lists::grouped(count, members).iter().flat_map(|members| majority(&samples, members)).collect()
}

fn sample_rows(core: &Core<'_>, derived: &Derived<'_>, samples: &mut Samples) {
    let mut rows: Vec<u32> = derived.states.iter().map(|state| state.row).collect();
    rows.sort_unstable();
    rows.dedup();
    let mut mask = vec![0; bits::words_for(core.class_count())];
    for &row in rows.iter().step_by(rows.len().div_ceil(MAX_ROWS)) {
        mask.fill(0);
        derived.apply(row, &[], &mut mask);
        samples.add(&mask);
    }
}

fn sample_texts(core: &Core<'_>, derived: &Derived<'_>, samples: &mut Samples) {
    let tables = Tables::for_class_masks(*core, *derived);
    let mut options = MatcherOptions::default();
    (options.stop_ids, options.rollback_window, options.max_work) =
        (Some(&[][..]), 0, MAX_STEP_WORK);
    let mut buffer = vec![0; Matcher::buffer_len(&tables, &options)];
    let Ok(mut matcher) = Matcher::new(&tables, &mut buffer, &options) else { return };
    let distances = Distances::new(&core.automaton);
    let mut steps_left = (derived.words.len() / WORDS_PER_STEP).min(MAX_STEPS);
    for seed in 0.. {
        let text = walk::sample(&core.automaton, &distances, seed, steps_left);
        let Some(text) = text.ok().filter(|_| steps_left > 0) else { return };
        steps_left = steps_left.saturating_sub(text.len().max(1));
        matcher.reset();
        // Tokenizers seldom cut a word or a character.
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        for piece in text.chunk_by(|a, b| is_word(a) && is_word(b)) {
            if matcher.accept_bytes(piece) != Ok(true) {
                break;
            }
            matcher.mask().iter().for_each(|mask| samples.add(mask.classes()));
        }
    }
}

/// Opens clusters one by one, each at the sample that costs most where it is. Returns their
/// number, and the cluster of each sample that is nearer to one than to the empty mask.
fn cluster(sketcher: &Sketcher, samples: &Samples) -> (usize, Vec<Option<usize>>) {
    let sketches: Vec<_> = samples.masks.iter().map(|mask| sketcher.sketch(mask)).collect();
    let mut all = vec![Sketches::EMPTY; sketches.len().div_ceil(Sketches::LEN)];
    sketches.iter().enumerate().for_each(|(at, sketch)| Sketches::set(&mut all, at, sketch));
    let distances_from =
        |sketch| all.iter().flat_map(move |lanes| sketcher.distances(&sketch, lanes));
    let mut distances: Vec<u32> = distances_from(Default::default()).take(sketches.len()).collect();
    let mut nearest = vec![None; sketches.len()];
    // The runtime keeps one place for the empty mask.
    let most = MAX_BASES - 1;
    for cluster in 0..most {
        let far = (0..sketches.len()).filter(|&sample| distances[sample] >= MIN_DISTANCE);
        let cost =
            |&sample: &usize| u64::from(distances[sample]) * u64::from(samples.counts[sample]);
        let Some(centre) = far.max_by_key(cost) else { return (cluster, nearest) };
        for (sample, distance) in distances_from(sketches[centre]).enumerate().take(sketches.len())
        {
            if distance < distances[sample] {
                (distances[sample], nearest[sample]) = (distance, Some(cluster));
            }
        }
    }
    (most, nearest)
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
