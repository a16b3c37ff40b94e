//! The flags that several commands share. Those of a grammar and of a tokenizer are also the keys
//! of `cfgzip.toml`.

use std::num::NonZero;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::nearest_name;
use crate::{
    CompileOptions, Dialect, Format, GrammarOptions, JsonOptions, KeyOrder, Limits,
    VocabularyOptions, Whitespace,
};

#[derive(Clone, Default, clap::Args, Deserialize)]
#[command(next_help_heading = "Grammar options")]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct GrammarFlags {
    /// The grammar's format [default: by the file's extension, otherwise gbnf]
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// The start rule [default: root in GBNF, start in Lark]
    #[arg(long, value_name = "RULE")]
    start: Option<String>,
    /// GBNF: whose reading to follow where the dialects conflict [default: llama-cpp]
    #[arg(long)]
    dialect: Option<Dialect>,
    /// JSON Schema: the whitespace between the parts of a value [default: flexible]
    #[arg(long, value_name = "KIND")]
    whitespace: Option<Whitespace>,
    /// JSON Schema: the order of an object's properties [default: declared]
    #[arg(long, value_name = "ORDER")]
    key_order: Option<KeyOrder>,
    /// JSON Schema: warn of a keyword that cannot be enforced, and compile without it
    #[arg(long)]
    lenient: bool,
    /// Require the space that SentencePiece models write before their first word
    #[arg(long)]
    leading_space: bool,
}

impl GrammarFlags {
    /// `base`, changed by the flags that are given.
    pub fn over(&self, base: GrammarOptions) -> GrammarOptions {
        GrammarOptions {
            format: self.format.or(base.format),
            start: self.start.clone().or(base.start),
            dialect: self.dialect.unwrap_or(base.dialect),
            leading_space: self.leading_space || base.leading_space,
            json: JsonOptions {
                whitespace: self.whitespace.unwrap_or(base.json.whitespace),
                key_order: self.key_order.unwrap_or(base.json.key_order),
                lenient: self.lenient || base.json.lenient,
                ..base.json
            },
        }
    }

    pub fn options(&self) -> GrammarOptions {
        self.over(GrammarOptions::default())
    }
}

#[derive(Clone, Default, clap::Args, Deserialize)]
#[command(next_help_heading = "Tokenizer options")]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct TokenizerFlags {
    /// The model's number of logits [default: from its files]
    #[arg(long, value_name = "N", requires = "tokenizer")]
    vocab_size: Option<usize>,
    /// An id that ends a generation; may be repeated [default: from the model's files]
    #[arg(long, value_name = "ID", value_delimiter = ',', requires = "tokenizer")]
    stop: Option<Vec<u32>>,
    /// Let special tokens also match their spelling as text
    #[arg(long, requires = "tokenizer")]
    special_as_text: bool,
}

impl TokenizerFlags {
    /// `base`, changed by the flags that are given.
    pub fn over(&self, base: VocabularyOptions) -> VocabularyOptions {
        VocabularyOptions {
            size: self.vocab_size.or(base.size),
            stop_ids: self.stop.clone().or(base.stop_ids),
            special_as_text: self.special_as_text || base.special_as_text,
            limits: base.limits,
        }
    }

    pub fn options(&self, limits: &Limits) -> VocabularyOptions {
        self.over(VocabularyOptions { limits: limits.clone(), ..VocabularyOptions::default() })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct LimitFlags {
    #[arg(long, value_name = "NAME=N", value_parser = parse_limit)]
    #[arg(help = format!("Change a limit; may be repeated [defaults: {}]", default_limits()))]
    limit: Vec<(String, u64)>,
}

impl LimitFlags {
    /// `base`, changed by the flags that are given.
    pub fn over(&self, base: &Limits) -> Limits {
        let mut limits = by_name(base);
        limits.extend(self.limit.iter().map(|(name, value)| (name.clone(), Value::from(*value))));
        serde_json::from_value(limits.into()).expect("the names were checked when they were parsed")
    }

    pub fn limits(&self) -> Limits {
        self.over(&Limits::default())
    }
}

/// The limits of a command that compiles.
#[derive(clap::Args)]
pub(super) struct BudgetFlags {
    #[command(flatten)]
    pub limits: LimitFlags,
    /// Give up on a grammar after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
}

impl BudgetFlags {
    /// The options of a compile on one thread that starts now.
    pub fn start(&self, grammar: GrammarOptions, base: &Limits) -> CompileOptions {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        CompileOptions { grammar, limits: self.limits.over(base), deadline, ..Default::default() }
    }
}

#[derive(Clone, Copy, clap::Args)]
pub(super) struct Threads {
    /// Threads to use; the result does not depend on it [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

impl Threads {
    pub fn count(self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        self.threads.filter(|&threads| threads > 0).unwrap_or_else(cores)
    }
}

fn by_name(limits: &Limits) -> Map<String, Value> {
    match serde_json::to_value(limits) {
        Ok(Value::Object(limits)) => limits,
        _ => unreachable!("`Limits` is a struct of numbers"),
    }
}

fn default_limits() -> String {
    let limits = by_name(&Limits::default());
    limits.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
}

fn parse_limit(text: &str) -> Result<(String, u64), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=N, as in `nesting=5000`")?;
    let name = name.replace('-', "_");
    let limits = by_name(&Limits::default());
    if !limits.contains_key(&name) {
        let names: Vec<_> = limits.keys().map(String::as_str).collect();
        return Err(format!("there is no such limit; {}", choices(&name, &names)));
    }
    let value = value.replace('_', "").parse().map_err(|_| "the limit must be a whole number")?;
    Ok((name, value))
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, such as 10 or 0.5")
}

/// Advice for a `name` that is not one of `names`.
pub(super) fn choices(name: &str, names: &[&str]) -> String {
    match nearest_name(name, names.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if names.is_empty() => "there are none".into(),
        None => format!("the choices are `{}`", names.join("`, `")),
    }
}
