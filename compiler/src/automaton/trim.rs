//! Drops the calls to modules that can never finish. A mask would otherwise allow a token that
//! starts one, and generation would run into a dead end.

use super::modules::{Modules, callee, callees};
use crate::dfa::Dfa;
use crate::error::{Error, ErrorKind};

pub(super) fn trim(modules: &mut Modules<'_>) -> Result<(), Error> {
    let productive = productive(modules);
    if !productive[0] {
        let rule = modules.grammar.rule(modules.grammar.start);
        let message = format!("the grammar accepts no string: `{}` can never finish", rule.name);
        return Err(Error::new(ErrorKind::EmptyLanguage, message)
            .at(modules.source.locate(rule.span))
            .with_help(
                "look for a recursion with no way out, or conditions that exclude each other",
            ));
    }
    for module in 0..modules.list.len() as u32 {
        let dfa = modules.dfa(module);
        if callees(dfa.all_edges()).all(|to| productive[to as usize]) {
            continue;
        }
        let mut trimmed = Dfa::default();
        for state in dfa.states() {
            let edges = dfa.edges(state).iter().copied();
            let kept = edges.filter(|edge| callee(edge).is_none_or(|to| productive[to as usize]));
            trimmed.push_state(dfa.accepts_in(state), kept);
        }
        let minimal = trimmed.minimize(modules.budget).map_err(|e| modules.blame(module, e))?;
        modules.list[module as usize].dfa = minimal;
    }
    Ok(())
}

/// Explores all modules at once. The state after a call waits until its module is productive.
fn productive(modules: &Modules<'_>) -> Vec<bool> {
    let count = modules.list.len();
    let mut productive = vec![false; count];
    let mut seen: Vec<_> = modules.list.iter().map(|m| vec![false; m.dfa.len()]).collect();
    let mut waiting = vec![Vec::new(); count];
    let mut stack: Vec<(u32, u32)> = (0..count as u32).map(|module| (module, 0)).collect();
    while let Some((module, state)) = stack.pop() {
        let (index, dfa) = (module as usize, modules.dfa(module));
        if productive[index] || std::mem::replace(&mut seen[index][state as usize], true) {
            continue;
        }
        if dfa.accepts_in(state) {
            productive[index] = true;
            stack.append(&mut waiting[index]);
        }
        for edge in dfa.edges(state) {
            match callee(edge).filter(|&to| !productive[to as usize]) {
                Some(to) => waiting[to as usize].push((module, edge.to)),
                None => stack.push((module, edge.to)),
            }
        }
    }
    productive
}
