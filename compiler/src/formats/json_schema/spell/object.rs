//! Spells sets of objects.
//!
//! The shapes that an object's shape excludes are its *rivals*. The automaton remembers which of
//! them the members so far still fit, and the object may end only when none is left.

use rustc_hash::FxHashMap;

use super::Speller;
use super::machine::Machine;
use super::members::{Member, Members, Rivals};
use super::notation::Key;
use crate::error::Error;
use crate::formats::json_schema::algebra::{ObjectShape, Problem, RivalNames, Stop};
use crate::grammar::{ExprId, Grammar};
use crate::options::KeyOrder;

/// The most states beyond those that the members need once each.
const MOST_EXTRA_STATES: usize = 30_000;

/// What is remembered of the members so far.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Progress {
    /// How many of the ordered members are behind.
    position: usize,
    /// A bit for each free member that is written, then for each deciding one that is used up.
    written: u64,
    rivals: Rivals,
    /// The members written, which is the most keys that there can be.
    most: u64,
    /// The keys that are sure to be distinct: all loose members count as one.
    fewest: u64,
    has_loose: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    Start,
    Opened,
    BeforeMember(Progress),
    AfterMember(Progress),
    Closed,
}

/// An object's members, and what follows from them for every state.
struct Plan<'s> {
    shape: &'s ObjectShape,
    members: Members,
    /// For each position, about the ordered members from there on.
    ahead: Vec<Ahead>,
    /// The rivals that something other than an ordered member may rule out.
    open_rivals: Rivals,
    /// The bounds on the number of members that do not hold anyway.
    min: u64,
    max: Option<u64>,
    /// How far `fewest` and `most` are worth counting.
    counted: (u64, u64),
}

#[derive(Clone, Copy, Default)]
struct Ahead {
    has_required: bool,
    needed_by: Rivals,
    concerns: Rivals,
}

impl<'s> Plan<'s> {
    fn new(shape: &'s ObjectShape, members: Members) -> Self {
        let mut ahead = vec![Ahead::default(); members.ordered.len() + 1];
        for (position, member) in members.ordered.iter().enumerate().rev() {
            let later = ahead[position + 1];
            ahead[position] = Ahead {
                has_required: later.has_required || member.required,
                needed_by: later.needed_by | member.needed_by,
                concerns: later.concerns | member.concerns(),
            };
        }
        let named = || members.ordered.iter().chain(&members.free);
        let min = if shape.min > named().filter(|member| member.required).count() as u64 {
            shape.min
        } else {
            0
        };
        let max = shape.max.filter(|&max| members.has_other_keys() || max < named().count() as u64);
        let mut counted = (min, max.unwrap_or(0));
        let mut open_rivals = [&members.free, &members.loose, &members.deciding]
            .into_iter()
            .flatten()
            .fold(0, |all, member| all | member.concerns());
        for (index, rival) in shape.excluded.iter().enumerate() {
            counted.0 = counted.0.max(rival.max.map_or(0, |max| max.saturating_add(1)));
            counted.1 = counted.1.max(rival.min);
            open_rivals |= u64::from(rival.min > 0 || rival.max.is_some()) << index;
        }
        Self { shape, members, ahead, open_rivals, min, max, counted }
    }

    fn start(&self) -> Progress {
        let all = (0..self.shape.excluded.len()).fold(0, |all, index| all | 1 << index);
        Progress { rivals: all & !self.members.hopeless, ..Progress::default() }
    }

    /// The progress after one more member, which rules out some rivals.
    fn after(&self, mut progress: Progress, ruled_out: Rivals, is_loose: bool) -> Progress {
        progress.rivals &= !ruled_out;
        progress.most = (progress.most + 1).min(self.counted.1);
        progress.fewest =
            (progress.fewest + u64::from(!is_loose || !progress.has_loose)).min(self.counted.0);
        progress.has_loose = (progress.has_loose || is_loose) && progress.fewest < self.counted.0;
        progress
    }

    /// Whether some rival can no longer be ruled out.
    fn is_stuck(&self, progress: Progress) -> bool {
        progress.rivals & !(self.open_rivals | self.ahead[progress.position].concerns) != 0
    }

    /// The rivals that the object would fit if it ended here; `None` if it is incomplete.
    fn fitting(&self, progress: Progress) -> Option<Rivals> {
        let ahead = self.ahead[progress.position];
        let mut rivals = progress.rivals & !ahead.needed_by;
        for (index, member) in self.members.free.iter().enumerate() {
            if progress.written >> index & 1 == 0 {
                (!member.required).then_some(())?;
                rivals &= !member.needed_by;
            }
        }
        for (index, rival) in self.shape.excluded.iter().enumerate() {
            let is_misfit =
                progress.most < rival.min || rival.max.is_some_and(|max| progress.fewest > max);
            rivals &= !(u64::from(is_misfit) << index);
        }
        (!ahead.has_required && progress.fewest >= self.min).then_some(rivals)
    }

    fn problem(&self) -> Problem {
        let is_counted = self.min > 0 || self.max.is_some();
        if is_counted && self.shape.excluded.is_empty() {
            Problem::CountedKeys
        } else {
            Problem::TooManyCases
        }
    }
}

/// The automaton of one object, while it is explored.
struct Builder {
    machine: Machine<State>,
    /// The rule for each free member's key and part of its values.
    shared: FxHashMap<(Key, ExprId), ExprId>,
    /// One expression for all loose members that rule out the same rivals.
    loose: Vec<(Rivals, ExprId)>,
}

impl Speller<'_, '_, '_> {
    /// Keys that the schema does not provide for are written only if no object is valid without.
    pub(super) fn object(&mut self, shape: &ObjectShape) -> Result<ExprId, Stop> {
        for names in [RivalNames::Wanted, RivalNames::All] {
            if shape.listing.is_closed()
                && let Some(closed) = shape.closed(names, self.algebra)?
                && let body = self.all_objects(&closed)?
                && body != Grammar::NOTHING
            {
                return Ok(body);
            }
        }
        self.all_objects(shape)
    }

    /// [`Grammar::NOTHING`] if no choice of members escapes all the rivals and meets the bounds.
    fn all_objects(&mut self, shape: &ObjectShape) -> Result<ExprId, Stop> {
        let separators = self.punctuation().object;
        let plan = Plan::new(shape, self.members(shape)?);
        let Members { ordered, free, loose, deciding, .. } = &plan.members;
        let named = ordered.len() + free.len();
        if plan.members.has_other_keys() && plan.min > named as u64 + 1 {
            return Err(Problem::DistinctKeys.into());
        }
        if free.len() + deciding.len() > u64::BITS as usize {
            return Err(Problem::TooManyCases.into());
        }
        let loose = self.loose_members(loose)?;
        if let (0, [], &[(_, member)]) = (named, &shape.excluded[..], &loose[..]) {
            return Ok(separators.list(&[], member, (plan.min, plan.max), self.grammar));
        }
        let mut builder =
            Builder { machine: Machine::new(State::Start), shared: FxHashMap::default(), loose };
        while let Some(state) = builder.machine.explore() {
            self.algebra.budget.spend(20 + free.len() + shape.excluded.len())?;
            let machine = &mut builder.machine;
            if machine.len() > MOST_EXTRA_STATES + 2 * named {
                return Err(plan.problem().into());
            }
            let mut go_on = |progress: Progress, separator| {
                if plan.fitting(progress) == Some(0) {
                    machine.edge(separators.close, State::Closed);
                }
                if plan.max != Some(progress.most) {
                    machine.edge(separator, State::BeforeMember(progress));
                }
            };
            match state {
                State::Opened => go_on(plan.start(), separators.first),
                State::AfterMember(progress) => go_on(progress, separators.comma),
                State::Start => machine.edge(separators.open, State::Opened),
                State::Closed => machine.accept(),
                State::BeforeMember(progress) if plan.is_stuck(progress) => {}
                State::BeforeMember(progress) => {
                    self.next_ordered(&plan, progress, &mut builder.machine)?;
                    if progress.position == ordered.len() || self.key_order == KeyOrder::Any {
                        self.next_unordered(&plan, progress, &mut builder)?;
                    }
                }
            }
        }
        Ok(builder.machine.into_expr(self.grammar))
    }

    fn loose_members(&mut self, members: &[Member]) -> Result<Vec<(Rivals, ExprId)>, Error> {
        let mut sorted = Vec::from_iter(members);
        sorted.sort_by_key(|member| member.rules_out);
        let mut groups = Vec::new();
        for group in sorted.chunk_by(|a, b| a.rules_out == b.rules_out) {
            let mut options = Vec::new();
            for member in group {
                let value = self.value(member.value)?;
                options.push(self.member_with(member.key, value));
            }
            let body = self.grammar.choice(options);
            let is_small = group.len() == 1;
            groups
                .push((group[0].rules_out, if is_small { body } else { self.shared_member(body) }));
        }
        Ok(groups)
    }

    /// A member's values, divided by which of `rivals` they rule out.
    fn outcomes(&mut self, member: &Member, rivals: Rivals) -> Result<Vec<(ExprId, Rivals)>, Stop> {
        let tests = member.tests.iter().zip(0..).map(|(&test, index)| (test, 1 << index));
        let parts =
            self.algebra.split(member.value, tests.filter(|&(_, bit)| rivals & bit != 0))?;
        parts.into_iter().map(|(part, ruled_out)| Ok((self.value(part)?, ruled_out))).collect()
    }

    fn next_ordered(
        &mut self,
        plan: &Plan<'_>,
        progress: Progress,
        machine: &mut Machine<State>,
    ) -> Result<(), Stop> {
        let Some(member) = plan.members.ordered.get(progress.position) else { return Ok(()) };
        let past = Progress { position: progress.position + 1, ..progress };
        for (value, ruled_out) in self.outcomes(member, progress.rivals)? {
            let label = self.member_with(member.key, value);
            machine.edge(label, State::AfterMember(plan.after(past, ruled_out, false)));
        }
        if !member.required {
            let skipped = Progress { rivals: past.rivals & !member.needed_by, ..past };
            machine.edge(Grammar::EMPTY, State::BeforeMember(skipped));
        }
        Ok(())
    }

    fn next_unordered(
        &mut self,
        plan: &Plan<'_>,
        progress: Progress,
        builder: &mut Builder,
    ) -> Result<(), Stop> {
        let Members { free, deciding, .. } = &plan.members;
        for (index, member) in free.iter().chain(deciding).enumerate() {
            let written = Progress { written: progress.written | 1 << index, ..progress };
            if written == progress {
                continue;
            }
            for (value, ruled_out) in self.outcomes(member, progress.rivals)? {
                let label = *builder.shared.entry((member.key, value)).or_insert_with(|| {
                    let body = self.member_with(member.key, value);
                    self.shared_member(body)
                });
                let is_loose = index >= free.len();
                let may_repeat = is_loose && ruled_out & !member.rules_out == 0;
                let next =
                    plan.after(if may_repeat { progress } else { written }, ruled_out, is_loose);
                builder.machine.edge(label, State::AfterMember(next));
            }
        }
        for &(ruled_out, label) in &builder.loose {
            builder.machine.edge(label, State::AfterMember(plan.after(progress, ruled_out, true)));
        }
        Ok(())
    }
}
