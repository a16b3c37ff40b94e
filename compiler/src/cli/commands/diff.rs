//! `cfgzip diff`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::Status;
use crate::cli::flags::{BudgetFlags, GrammarFlags};
use crate::cli::input::Language;
use crate::cli::terminal::{self, Output, counted};
use crate::diff::{self, Answer};
use crate::show::quoted;
use crate::{CompileOptions, Error, Format, GrammarOptions};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The old grammar or artifact; `-` is standard input
    old: PathBuf,
    /// The new grammar or artifact
    new: PathBuf,
    /// Which differences give exit status 1
    #[arg(long, value_name = "WHICH", default_value = "any")]
    fail_on: FailOn,
    /// Search N times as long before giving up; 1 is about a second
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    effort: u32,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// The old grammar's format, where it is not the new one's
    #[arg(long, value_name = "F")]
    old_format: Option<Format>,
    #[command(flatten)]
    grammar: GrammarFlags,
    #[command(flatten)]
    budget: BudgetFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    /// A string that only one of the two accepts
    Any,
    /// A string that only the old one accepts
    Lost,
}

pub(crate) fn run(arguments: &Arguments, output: &mut Output) -> Result<Status, Error> {
    let limits = arguments.budget.limits.limits();
    let (old, new) =
        (Language::read(&arguments.old, &limits)?, Language::read(&arguments.new, &limits)?);
    let new_options = arguments.grammar.options();
    // What `git show` or a shell's `<(…)` gives has no extension to tell its format by.
    let old_format = arguments.old_format.or(new_options.format).or_else(|| {
        [&arguments.old, &arguments.new].iter().find_map(|path| Format::of_file(path.to_str()?))
    });
    let old_options = GrammarOptions { format: old_format, ..new_options.clone() };

    let progress = terminal::progress("comparing", None);
    let options = arguments.budget.start(GrammarOptions::default(), &limits);
    let side = |language: &Language, grammar| {
        language.recognizer(&CompileOptions { grammar, ..options.clone() })
    };
    let sides = [&side(&old, old_options)?, &side(&new, new_options)?];
    let diff::Difference { lost, gained, positions } =
        diff::compare(sides, arguments.effort, &options)?;
    drop(progress);

    let verdict = match (&lost, &gained) {
        (Answer::Witness(_), _) | (_, Answer::Witness(_)) => "different",
        (Answer::None, Answer::None) => "equal",
        _ => "undecided",
    };
    if arguments.json {
        let (lost, gained) = (to_json(&lost), to_json(&gained));
        output.json(&json!({ "verdict": verdict, "only_old": lost, "only_new": gained, "positions": positions }));
    } else if verdict == "equal" {
        output.line("equal: both accept the same strings");
    } else {
        output.line(format_args!("only the old accepts: {}", in_words(&lost)));
        output.line(format_args!("only the new accepts: {}", in_words(&gained)));
        if [&lost, &gained].iter().any(|answer| matches!(answer, Answer::NoneFound { .. })) {
            let searched = counted(positions, "position");
            output.line(format_args!("searched {searched} in both grammars, without a proof"));
        }
    }
    let found = |answer| matches!(answer, &Answer::Witness(_));
    Ok(Status::failed_if(found(&lost) || (found(&gained) && arguments.fail_on == FailOn::Any)))
}

fn in_words(answer: &Answer) -> String {
    match answer {
        Answer::Witness(text) => quoted(text),
        Answer::None => "nothing (proved)".into(),
        Answer::NoneFound { exhaustive_below: 0 } => "nothing found".into(),
        Answer::NoneFound { exhaustive_below } => {
            format!(
                "nothing found, and there is nothing shorter than {}",
                counted(*exhaustive_below, "byte")
            )
        }
    }
}

fn to_json(answer: &Answer) -> serde_json::Value {
    match answer {
        Answer::Witness(text) => {
            json!({ "witness": String::from_utf8_lossy(text), "proved": true })
        }
        Answer::None => json!({ "witness": null, "proved": true }),
        Answer::NoneFound { exhaustive_below } => {
            json!({ "witness": null, "proved": false, "exhaustive_below": exhaustive_below })
        }
    }
}
