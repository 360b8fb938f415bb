//! Slurm's `sacct`: a row for each job and then for each of its steps, in joules.

use std::collections::HashSet;

use super::{ANY, Filter, Heading, Parser, TableRow, TextLine, Tool, position, run_together};

pub const TOOL: Tool = Tool {
    name: "sacct",
    recognises: |line| {
        // A column that is too narrow cuts its heading.
        let is_energy = |word: &str| word.len() > 8 && "consumedenergyraw".starts_with(word);
        let has = |name: &str| run_together(line).contains(name);
        line.split([' ', '|', ',', ';', '\t', '"']).any(is_energy)
            || (has("jobname") && has("elapsed") && (has("jobid") || has("state")))
            || [".batch|", ".extern|"].iter().any(|step| line.contains(step))
            || (has("consumedenergy") && (has("jobid") || has("jobname")))
    },
    parser: fixed_width,
    filter: finished_jobs,
    time: &["elapsedraw", "elapsed"],
    energy: &["consumedenergyraw", "consumedenergy"],
    energy_unit: "J",
    setting: "jobname",
    is_shortened: |cell| cell.ends_with('+') && !cell.ends_with("++"),
    bookkeeping: &[
        "jobidraw",
        "state",
        "exitcode",
        "submit",
        "start",
        "end",
        "nodelist",
        "totalcpu",
        "maxrss",
        "avecpufreq",
    ],
    ..ANY
};

/// Without `-p` or `-P`, a rule under the header marks out the columns, whose cells may be empty.
fn fixed_width(head: &[TextLine]) -> Option<Parser> {
    let is_rule = |text: &str| text.contains("- -") && text.chars().all(|c| "- ".contains(c));
    let [header, rule] = head.windows(2).find(|pair| is_rule(&pair[1].text))? else { return None };
    let mut starts: Vec<_> = rule.text.match_indices(" -").map(|(at, _)| at).collect();
    starts.retain(|&at| rule.text[..at].contains('-'));
    let cells = move |line: &str| -> Vec<String> {
        let characters: Vec<char> = line.chars().collect();
        let within = |at: &usize| characters.len().min(*at);
        let edges: Vec<_> = [0].iter().chain(&starts).chain([&usize::MAX]).map(within).collect();
        let cell =
            |pair: &[usize]| String::from_iter(&characters[pair[0]..pair[1]]).trim().to_owned();
        edges.windows(2).map(cell).collect()
    };
    let whole = |name: String| {
        let is_cut = name.len() > 8 && "ConsumedEnergy".starts_with(&name);
        if is_cut { "ConsumedEnergy".to_owned() } else { name }
    };
    let (headings, header) = (cells(&header.text).into_iter().map(whole), header.text.clone());
    let parser = Parser::new(headings, move |line| (line != header).then(|| cells(line)));
    Some(Parser { keeps_columns: true, ..parser })
}

fn finished_jobs(headings: &[Heading], first: &[TableRow]) -> Filter {
    let [id, name, state, exit_code] =
        [&["jobid", "jobidraw"][..], &["jobname"], &["state"], &["exitcode"]]
            .map(|names| position(headings, names));
    // With `--noheader`, only their cells show these two.
    let column_with =
        |test: fn(&String) -> bool| first.iter().find_map(|row| row.cells.iter().position(test));
    let id =
        id.or_else(|| column_with(|cell| cell.ends_with(".batch") || cell.ends_with(".extern")));
    let state = state.or_else(|| column_with(|cell| cell == "COMPLETED"));
    let is_first_step =
        move |row: &TableRow| name.is_some_and(|at| ["batch", "extern"].contains(&row.cell(at)));
    let has_steps = first.iter().any(is_first_step);
    let mut jobs: HashSet<_> =
        first.iter().filter_map(|row| Some(row.cell(id?).to_owned())).collect();
    Box::new(move |row, next| {
        let is_step = match id {
            // Numbered steps whose jobs were taken out of the table are the runs that are meant.
            Some(index) => match row.cell(index).split_once('.') {
                Some((job, step)) => jobs.contains(job) || step.parse::<u32>().is_err(),
                None => {
                    jobs.insert(row.cell(index).to_owned());
                    false
                }
            },
            // With no ids, a job is the row above its first step.
            None => has_steps && (is_first_step(row) || !next.is_some_and(is_first_step)),
        };
        let has_finished = match (state, exit_code) {
            (Some(index), _) => {
                let state = row.cell(index).trim_end_matches(['+', '.']).to_uppercase();
                ["CD", "OK", "DONE"].contains(&&*state)
                    || (state.len() > 7 && "COMPLETED".starts_with(&state))
            }
            (None, Some(index)) => row.cell(index) == "0:0",
            (None, None) => true,
        };
        match (is_step, has_finished) {
            (true, _) => Some("of job steps, which their jobs include"),
            (false, false) => Some("of jobs that did not complete"),

            (false, true) => None,
        }
    })
}
