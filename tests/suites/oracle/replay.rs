//! Plays a script on a real matcher, and reports the first difference.

use cfgzip_runtime::{Mask, MatchError, Matcher, MatcherOptions, Memory};

use crate::script::{Action, Answer, FORCED_BYTES, Script, View};

/// How a replay ended without a difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Finished,
    /// An action found the buffer full, and rightly changed nothing. Or a mask did, which takes a
    /// step for each stop id that the grammar names.
    BufferFull,
    /// An action reached the limit on a step's work, and rightly changed nothing.
    WorkLimit,
}

impl Script {
    pub fn options(&self) -> MatcherOptions<'_> {
        let mut options = MatcherOptions::default();
        (options.stop_ids, options.rollback_window) = (Some(&self.stop_ids[..]), self.window);
        options
    }

    /// `prepare` may replace the matcher, or the action, by one that should be as good.
    pub fn replay<M: Memory>(
        &self,
        mut matcher: Matcher<M>,
        mut prepare: impl FnMut(&mut Matcher<M>, &mut Action),
    ) -> Result<End, String> {
        let mut history = Vec::new();
        let mut before = &self.start;
        compare_view(&mut matcher, before).map_err(|fault| format!("at the start: {fault}"))?;
        for (action, expected, after) in &self.steps {
            let mut action = action.clone();
            prepare(&mut matcher, &mut action);
            let answer = apply(&mut matcher, &action);
            history.push(action);
            let located = |fault| format!("after {history:?}: {fault}");
            let (end, view) = match answer {
                Answer::Failed(MatchError::BufferFull) => (Some(End::BufferFull), before),
                Answer::Failed(MatchError::WorkLimit(_)) => (Some(End::WorkLimit), before),
                _ => compare(&answer, expected).map(|()| (None, after)).map_err(located)?,
            };
            if end.is_none() && matches!(matcher.mask(), Err(MatchError::BufferFull)) {
                return Ok(End::BufferFull);
            }
            compare_view(&mut matcher, view).map_err(located)?;
            if let Some(end) = end {
                return Ok(end);
            }
            before = after;
        }
        Ok(End::Finished)
    }
}

fn compare<T: PartialEq + std::fmt::Debug>(found: &T, expected: &T) -> Result<(), String> {
    if found == expected {
        return Ok(());
    }
    Err(format!("\n matcher: {found:?}\n  oracle: {expected:?}"))
}

fn apply<M: Memory>(matcher: &mut Matcher<M>, action: &Action) -> Answer {
    let answer = match action {
        Action::Accept(id) => {
            Matcher::prefetch_accepts(&mut [(&mut *matcher, *id)]);
            matcher.accept(*id).map(Answer::Accepted)
        }
        Action::AcceptBytes(bytes) => matcher.accept_bytes(bytes).map(Answer::Accepted),
        Action::Validate(draft) => matcher.validate(draft).map(Answer::Count),
        Action::DraftMasks(draft) => {
            let mut masks = Vec::new();
            matcher.draft_masks(draft, |mask| masks.push(allowed(mask))).map(|count| {
                assert_eq!(count, masks.len());
                Answer::Masks(masks)
            })
        }
        Action::Rollback(steps) => matcher.rollback(*steps).map(|()| Answer::Done),
        Action::Reset => {
            matcher.reset();
            Ok(Answer::Done)
        }
    };
    answer.unwrap_or_else(Answer::Failed)
}

fn allowed(mask: Mask<'_>) -> Vec<u32> {
    ids_in(mask.tables().bitmask_words(), |row| mask.fill_bitmask(row)).unwrap()
}

/// The ids in a token bitmask, which is filled over stale bits and with a word of padding.
fn ids_in(
    words: usize,
    fill: impl FnOnce(&mut [u32]) -> Result<(), MatchError>,
) -> Result<Vec<u32>, MatchError> {
    let mut words = vec![0xAAAA_AAAA; words + 1];
    fill(&mut words)?;
    let is_set = |&id: &u32| words[id as usize / 32] >> (id % 32) & 1 == 1;
    Ok((0..words.len() as u32 * 32).filter(is_set).collect())
}

fn compare_view<M: Memory>(matcher: &mut Matcher<M>, expected: &View) -> Result<(), String> {
    let mut forced = [0; FORCED_BYTES];
    let forced = match matcher.forced_bytes(&mut forced) {
        Err(MatchError::BufferFull) => expected.forced.clone(),
        count => forced[..count.map_err(|error| error.to_string())?].to_vec(),
    };
    Matcher::prefetch_bitmasks(&mut [(&mut *matcher, ())]);
    let filled = ids_in(matcher.tables().bitmask_words(), |row| matcher.fill_bitmask(row));
    compare(&filled, &matcher.mask().map(allowed))
        .map_err(|fault| format!("when filled: {fault}"))?;
    let allowed = match filled {
        Ok(ids) if !ids.is_empty() => ids,
        Err(MatchError::DeadEnd) => Vec::new(),
        other => return Err(format!("the mask is {other:?}")),
    };
    let next_bytes = (0..=u8::MAX).zip(matcher.next_bytes()).filter(|pair| pair.1);
    let view = View {
        allowed,
        complete: matcher.is_complete(),
        terminated: matcher.is_terminated(),
        next_bytes: next_bytes.map(|pair| pair.0).collect(),
        forced,
    };
    compare(&view, expected)?;
    let ids = 0..matcher.tables().vocab_size() as u32 + 2;
    let one_by_one = ids.filter(|&id| matcher.allows(id)).collect();
    compare(&one_by_one, &expected.allowed).map_err(|fault| format!("asked one by one: {fault}"))
}
