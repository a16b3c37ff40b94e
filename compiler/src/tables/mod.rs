//! The artifact's derived part: the mask tables, made from the classes' effects.

mod bases;
mod conditions;
mod register_tests;
mod rows;

use cfgzip_runtime::format::register::Action;
use cfgzip_runtime::format::{Branches, Core, Derived, ModuleInfo, Return, StateInfo, Test};
use conditions::Conditions;
use rows::{EMPTY_ROW, Rows};

use crate::classes::Class;
use crate::classes::reach::Reach;
use crate::classes::survey::Survey;
use crate::error::Error;
use crate::limits::Budget;

/// The owned form of [`Derived`].
pub(crate) struct MaskTables<'r> {
    states: Vec<StateInfo>,
    modules: Vec<ModuleInfo>,
    returns: Vec<Return>,
    firsts: &'r [u32],
    rows: Rows,
    /// Only if the automaton has registers.
    tests: Option<(Vec<Test>, Vec<Action>)>,
    bases: Vec<u32>,
}

impl<'r> MaskTables<'r> {
    pub fn new(
        core: &Core<'_>,
        reach: &'r Reach,
        survey: &Survey<'_>,
        classes: &[Class],
        budget: &Budget,
    ) -> Result<Self, Error> {
        let tokens = classes[1..].iter().map(|class| class.representative);
        let conditions = Conditions::new(survey, tokens, core.automaton.module_count(), budget)?;

        let (mut rows, registers) = (Rows::new(), &core.automaton.registers);
        let info = |&module| StateInfo { module, row: EMPTY_ROW };
        let mut states: Vec<_> = reach.module_of.iter().map(info).collect();
        rows.transpose(conditions.of_classes(), &conditions, registers, budget, |state, row| {
            states[state as usize].row = row
        })?;
        let (mut modules, mut returns) = (Vec::new(), Vec::new());
        for module in 0..core.automaton.module_count() as u32 {
            let items = conditions.of_module(module);
            modules.push(ModuleInfo {
                conditions: items.len() as u32,
                first_return: returns.len() as u32,
            });
            rows.transpose(items, &conditions, registers, budget, |state, row| {
                returns.push(Return { state, row })
            })?;
        }
        modules.push(ModuleInfo { conditions: 0, first_return: returns.len() as u32 });
        rows.push_bound(0);

        let tests = (!registers.is_empty()).then(|| conditions.tests.flatten());
        let mut tables = Self {
            states,
            modules,
            returns,
            firsts: &reach.firsts,
            rows,
            tests,
            bases: Vec::new(),
        };
        tables.bases = bases::choose(core, &tables.view(), classes);
        Ok(tables)
    }

    pub fn view(&self) -> Derived<'_> {
        let Self { states, modules, returns, firsts, rows, tests, bases } = self;
        let branches = tests.as_ref().map_or(Branches::default(), |(tests, actions)| Branches {
            starts: &rows.first_branches,
            list: &rows.branches,
            tests,
            actions,
        });
        let Rows { rows, blocks, sets, words, .. } = rows;
        Derived { states, modules, returns, firsts, rows, blocks, sets, words, bases, branches }
    }
}
