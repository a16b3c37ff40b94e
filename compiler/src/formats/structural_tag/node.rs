//! One node of a structural tag, and typed access to its fields.

use crate::error::{Error, ErrorKind, Warning, abridged, nearest_name};
use crate::json::Value;
use crate::source::Source;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    ConstString,
    JsonSchema,
    QwenParameters,
    Regex,
    Grammar,
    AnyText,
    Token,
    ExcludeToken,
    AnyTokens,
    Sequence,
    Or,
    Optional,
    Plus,
    Star,
    Repeat,
    Tag,
    TagsWithSeparator,
    TriggeredTags,
    TokenTriggeredTags,
    Dispatch,
    TokenDispatch,
}

/// Each type's name and fields.
const KINDS: &[(Kind, &str, &[&str])] = &[
    (Kind::ConstString, "const_string", &["value"]),
    (
        Kind::JsonSchema,
        "json_schema",
        &["json_schema", "style", "any_order", "max_whitespace_cnt", "excludes"],
    ),
    (Kind::QwenParameters, "qwen_xml_parameter", &["json_schema"]),
    (Kind::Regex, "regex", &["pattern"]),
    (Kind::Grammar, "grammar", &["grammar", "syntax"]),
    (Kind::AnyText, "any_text", &["excludes", "max_chars", "max_tokens"]),
    (Kind::Token, "token", &["token"]),
    (Kind::ExcludeToken, "exclude_token", &["exclude_tokens"]),
    (Kind::AnyTokens, "any_tokens", &["exclude_tokens", "max_tokens"]),
    (Kind::Sequence, "sequence", &["elements"]),
    (Kind::Or, "or", &["elements"]),
    (Kind::Optional, "optional", &["content"]),
    (Kind::Plus, "plus", &["content"]),
    (Kind::Star, "star", &["content"]),
    (Kind::Repeat, "repeat", &["content", "min", "max"]),
    (Kind::Tag, "tag", &["begin", "content", "schema", "end"]),
    (
        Kind::TagsWithSeparator,
        "tags_with_separator",
        &["separator", "tags", "at_least_one", "stop_after_first"],
    ),
    (
        Kind::TriggeredTags,
        "triggered_tags",
        &["triggers", "tags", "structures", "excludes", "at_least_one", "stop_after_first"],
    ),
    (
        Kind::TokenTriggeredTags,
        "token_triggered_tags",
        &["trigger_tokens", "tags", "exclude_tokens", "at_least_one", "stop_after_first"],
    ),
    (Kind::Dispatch, "dispatch", &["rules", "loop", "excludes"]),
    (Kind::TokenDispatch, "token_dispatch", &["rules", "loop", "exclude_tokens"]),
];

/// The help for a name that is none of `names`, which are called `what`.
pub(super) fn one_of<'n>(
    what: &str,
    name: &str,
    names: impl Iterator<Item = &'n str> + Clone,
) -> String {
    match nearest_name(name, names.clone()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the {what} are {}", Vec::from_iter(names).join(", ")),
    }
}

/// A value in the document, which can say what is wrong with it.
#[derive(Clone, Copy)]
pub(super) struct Field<'d> {
    pub value: Value<'d>,
    pub source: &'d Source,
}

impl<'d> Field<'d> {
    pub fn error(self, kind: ErrorKind, message: &str) -> Error {
        Error::new(kind, format!("{}: {message}", self.value.pointer()))
            .at(self.source.locate(self.value.span()))
    }

    pub fn expected(self, what: &str) -> Error {
        self.error(ErrorKind::Syntax, &format!("expected {what}, found {}", self.value.describe()))
    }

    /// A member of this object; `null` counts as absent.
    pub fn get(self, name: &str) -> Option<Self> {
        self.value.get(name).filter(|value| !value.is_null()).map(|value| Self { value, ..self })
    }

    pub fn require(self, name: &str) -> Result<Self, Error> {
        self.get(name).ok_or_else(|| self.error(ErrorKind::Syntax, &format!("`{name}` is missing")))
    }

    pub fn text(self) -> Result<&'d str, Error> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    pub fn written(self) -> &'d str {
        &self.source.text()[self.value.span().start..self.value.span().end]
    }

    pub fn count(self) -> Result<u64, Error> {
        self.written().parse().map_err(|_| self.expected("a whole number from 0"))
    }

    pub fn items(self) -> Result<Vec<Self>, Error> {
        match self.value.is_array() {
            true => Ok(self.value.children().map(|value| Self { value, ..self }).collect()),
            false => Err(self.expected("an array")),
        }
    }

    /// The items of a member that may be absent.
    pub fn list(self, name: &str) -> Result<Vec<Self>, Error> {
        self.get(name).map_or(Ok(Vec::new()), Self::items)
    }

    pub fn flag(self, name: &str, default: bool) -> Result<bool, Error> {
        let read = |field: Self| field.value.as_bool().ok_or_else(|| field.expected("a boolean"));
        self.get(name).map_or(Ok(default), read)
    }

    /// The `[trigger, format]` pairs of a dispatch.
    pub fn rules(self) -> Result<Vec<[Self; 2]>, Error> {
        let pair = |rule: Self| rule.items()?.try_into().map_err(|_| rule.expected("a pair"));
        self.require("rules")?.items()?.into_iter().map(pair).collect()
    }

    /// The tags of a node, which the old form calls structures.
    pub fn tags(self) -> Result<Vec<Self>, Error> {
        self.get("structures").map_or_else(|| self.require("tags"), Ok)?.items()
    }

    /// The type of a node. Without a `type`, it is the first that the node has the first field of.
    pub fn kind(self) -> Result<Kind, Error> {
        if !self.value.is_object() {
            return Err(self.expected("an object with a `type`"));
        }
        if self.get("structures").is_some() {
            return Ok(Kind::TriggeredTags);
        }
        let Some(field) = self.get("type") else {
            let implied =
                |name: &str| self.get(name).is_some() && !matches!(name, "content" | "excludes");
            let found = KINDS.iter().find(|(.., fields)| implied(fields[0]));
            return found
                .map(|entry| entry.0)
                .ok_or_else(|| self.error(ErrorKind::Syntax, "`type` is missing"));
        };
        let name = field.text()?;
        KINDS.iter().find(|entry| entry.1 == name).map(|entry| entry.0).ok_or_else(|| {
            let help = one_of("types", name, KINDS.iter().map(|entry| entry.1));
            let message = format!("the type `{}` is not supported", abridged(name));
            field.error(ErrorKind::Unsupported, &message).with_help(help)
        })
    }

    /// Refuses a field of the other form, whose constraint would go unenforced.
    pub fn check_form(self, kind: Kind) -> Result<(), Error> {
        let name = self.get("type").and_then(|field| field.value.as_str());
        match kind {
            Kind::Tag if self.is_structure() => {
                self.refuse("content", "a structure takes a `schema`; or list the tag under `tags`")
            }
            Kind::Tag => self.refuse("schema", "give the tag a `content` of type `json_schema`"),
            _ if self.get("structures").is_none() => Ok(()),
            _ if matches!(name, None | Some("structural_tag" | "triggered_tags")) => {
                self.refuse("tags", "list every tag under `tags`, or under `structures`")
            }
            _ => self.refuse("structures", "a node of this type has no structures"),
        }
    }

    pub fn refuse(self, name: &str, help: &str) -> Result<(), Error> {
        let Some(field) = self.get(name) else { return Ok(()) };
        let message = format!("`{name}` belongs to the other form of structural tags");
        Err(field.error(ErrorKind::Syntax, &message).with_help(help))
    }

    /// The members that a node of this kind does not have, each with a warning.
    pub fn unknown_fields(self, kind: Kind) -> impl Iterator<Item = (Value<'d>, Warning)> {
        let fields = KINDS.iter().find(|entry| entry.0 == kind).map_or(&[][..], |entry| entry.2);
        let members = self.value.members();
        members.filter(|(name, _)| *name != "type" && !fields.contains(name)).map(
            |(name, value)| {
                let message = format!("the field `{}` means nothing here", abridged(name));
                let help = format!("the fields of this node are {}", fields.join(", "));
                (value, Warning::new("unknown-field", message).with_help(help))
            },
        )
    }

    /// The nodes directly inside a node of this kind.
    pub fn parts(self, kind: Kind) -> Result<Vec<Self>, Error> {
        match kind {
            Kind::Sequence | Kind::Or => self.require("elements")?.items(),
            Kind::Tag if self.is_structure() => Ok(Vec::new()),
            Kind::Tag | Kind::Optional | Kind::Plus | Kind::Star | Kind::Repeat => {
                Ok(vec![self.require("content")?])
            }
            Kind::TagsWithSeparator | Kind::TriggeredTags | Kind::TokenTriggeredTags => self.tags(),
            Kind::Dispatch | Kind::TokenDispatch => {
                Ok(self.rules()?.into_iter().map(|[_, format]| format).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Whether this is a tag in the old form, with a `schema` for its content.
    pub fn is_structure(self) -> bool {
        self.value.parent().and_then(Value::name) == Some("structures")
    }
}
