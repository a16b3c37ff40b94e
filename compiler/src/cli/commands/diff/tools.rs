//! Compares two lists of tools one tool at a time, so that each change has its tool's name.

use rustc_hash::FxHashMap;

use super::{Arguments, Change, Version};
use crate::cli::input::Language;
use crate::diff::{self, Answer, Difference};
use crate::formats::tools::list::{self, Tool};
use crate::json::{Document, Value};
use crate::source::Span;
use crate::{CompileOptions, Error, Format, Recognizer, Source};

/// The tools that differ, or may. `None` unless both are lists that are called in the same way.
pub(super) fn compare(
    arguments: &Arguments,
    old: &mut Version,
    new: &mut Version,
) -> Result<Option<Vec<Change>>, Error> {
    let (Language::Grammar(old_source), Language::Grammar(new_source)) =
        (&old.language, &new.language)
    else {
        return Ok(None);
    };
    let mut sides = [(old_source, &mut old.options), (new_source, &mut new.options)];
    // Alone, a list of one tool would be read as that tool's schema.
    let family = sides.iter().find_map(|side| side.1.grammar.tools.tool_format.clone());
    for (source, options) in &mut sides {
        let grammar = &mut options.grammar;
        if grammar.start.is_none() && Format::of(source, grammar) == Format::JsonSchema {
            grammar.tools.tool_format = grammar.tools.tool_format.take().or(family.clone());
        }
    }
    let (old_options, new_options) = (&old.options, &new.options);
    let tools = &new_options.grammar.tools;
    if family.is_none() || old_options.grammar.tools != *tools {
        return Ok(None);
    }

    let budget = &new_options.budget();
    let documents = [Document::parse(old_source, budget)?, Document::parse(new_source, budget)?];
    let before = list::read(old_source, documents[0].root())?;
    let after = list::read(new_source, documents[1].root())?;
    let (in_old, in_new) = (by_name(&before), by_name(&after));
    let text_decides = old_options.grammar == new_options.grammar
        && !documents.iter().flat_map(Document::values).any(refers_to_a_file);
    let gone = before.iter().filter(|tool| !in_new.contains_key(tool.name));
    let mut changes = Vec::new();
    for name in after.iter().chain(gone).map(|tool| tool.name) {
        let (was, is) = (in_old.get(name), in_new.get(name));
        let is_same =
            was.map(|it| it.schema_text(old_source)) == is.map(|it| it.schema_text(new_source));
        if is_same && text_decides || tools.chosen().is_some_and(|chosen| chosen != name) {
            continue;
        }
        let (old, new) =
            (|| calls(name, old_source, old_options), || calls(name, new_source, new_options));
        let only = |side: Recognizer| side.sample(0).map(Answer::Witness);
        let difference = match (was, is) {
            (None, _) => Difference { lost: Answer::None, gained: only(new()?)?, positions: 0 },
            (_, None) => Difference { lost: only(old()?)?, gained: Answer::None, positions: 0 },
            _ => diff::compare([&old()?, &new()?], arguments.steps(), new_options)?,
        };
        if difference.lost != Answer::None || difference.gained != Answer::None {
            let place = new_source.locate(is.map_or(Span::default(), |tool| tool.place.span()));
            changes.push(Change { tool: Some(name.into()), difference, place });
        }
    }
    Ok(Some(changes))
}

fn by_name<'t, 'd>(tools: &'t [Tool<'d>]) -> FxHashMap<&'d str, &'t Tool<'d>> {
    tools.iter().map(|tool| (tool.name, tool)).collect()
}

fn refers_to_a_file(value: Value<'_>) -> bool {
    value.name() == Some("$ref") && value.as_str().is_some_and(|target| !target.starts_with('#'))
}

/// The texts that are one call to this tool.
fn calls(name: &str, source: &Source, options: &CompileOptions) -> Result<Recognizer, Error> {
    let mut options = options.clone();
    options.grammar.tools.tool_choice = Some(name.into());
    options.grammar.tools.single_call = true;
    Recognizer::new(source, &options)
}
