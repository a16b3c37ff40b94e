//! What Meta's tiktoken files leave out: the special tokens, which Meta's code appends.
//!
//! The spellings and their order are those of the `llama-models` package, 0.3.0.

use std::ops::Range;

use crate::error::Error;
use crate::vocabulary::table::{Kind, Table};

/// Completes a table that holds one of these files, and returns its stop id: the second special
/// token, `<|end_of_text|>`, which ends a text in every model of these families.
pub(super) fn append_special_tokens(table: &mut Table) -> Result<Vec<u32>, Error> {
    let fingerprint = table.fingerprint(false).map(|byte| format!("{byte:02x}")).concat();
    let names = match fingerprint.as_str() {
        "647326d6a16cf9386ba723b8726e3d2196e18ec8b82e4338bf5b529c07b34974" => llama3(),
        "d3b1d3406107bb1141fcf4f7c91b3b4db98d3e16d308a23fc067257303ea05a6" => llama4(),
        _ => return Ok(Vec::new()),
    };
    let first = table.len() as u32;
    for (id, name) in (first..).zip(names) {
        table.set(id.into(), Kind::Special, format!("<|{name}|>").as_bytes())?;
    }
    Ok(vec![first + 1])
}

fn llama3() -> Vec<String> {
    [
        named("begin_of_text end_of_text"),
        reserved("", 0..2),
        named("finetune_right_pad_id step_id start_header_id end_header_id"),
        named("eom_id eot_id python_tag image"),
        reserved("", 2..246),
    ]
    .concat()
}

fn llama4() -> Vec<String> {
    [
        named("begin_of_text end_of_text fim_prefix fim_middle fim_suffix"),
        named("header_start header_end eom eot step"),
        reserved("text_post_train_", 0..6),
        named("python_start python_end finetune_right_pad"),
        reserved("text_post_train_", 8..69),
        named("image_start image_end"),
        reserved("vision_", 0..2),
        named("tile_x_separator tile_y_separator"),
        reserved("vision_", 2..6),
        named("image"),
        reserved("vision_", 6..7),
        named("patch"),
        reserved("vision_", 7..1048),
        reserved("reasoning_", 0..8),
        named("reasoning_thinking_start reasoning_thinking_end"),
        reserved("", 0..904),
    ]
    .concat()
}

fn named(names: &str) -> Vec<String> {
    names.split(' ').map(str::to_owned).collect()
}

fn reserved(group: &str, numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| format!("{group}reserved_special_token_{number}")).collect()
}
