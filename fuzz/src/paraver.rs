//! A `.prv` or `.row` file is understood or refused.

use pmlib_cli::export::paraver::parse::{node_names, survey, time_of};

pub fn check(input: &[u8]) {
    if let Ok(survey) = survey(input) {
        assert!(survey.length <= 1 << 62 && !survey.clocks.is_empty());
        // The second pass, which writes the copy, must not stumble over what the first let through.
        for line in input.split(|&byte| byte == b'\n') {
            time_of(line).unwrap();
        }
    }
    if let Ok(names) = node_names(input) {
        assert!(names.len() <= input.len());
    }
}
