//! Looking into reports and output.

use serde_json::Value;

#[track_caller]
pub fn number(value: &Value) -> f64 {
    let Some(number) = value.as_f64() else { panic!("{value} is no number") };
    number
}

/// Of a report, a node or a region.
pub fn has_flag(figure: &Value, flag: &str) -> bool {
    figure["energy"]["flags"].as_array().unwrap().iter().any(|it| it == flag)
}

#[track_caller]
pub fn assert_has(text: &(impl ToString + ?Sized), parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
