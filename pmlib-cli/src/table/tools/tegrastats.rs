//! Jetson's `tegrastats`: among much else on each line, `RAIL now/mean` in milliwatts.

use super::{ANY, DateOrder, Parser, TextLine, Tool, stray};

/// A module's input, which holds all of its other rails.
const INPUTS: [&str; 3] = ["vdd in", "pom 5v in", "vin"];

pub const TOOL: Tool = Tool {
    name: "tegrastats",
    recognises: |line| line.contains("ram ") && (line.contains("(lfb ") || line.contains("gr3d")),
    parser,
    date_order: Some(DateOrder::Mdy),
    columns_are_domains: true,
    contains: |outer, inner| {
        let is_fed = outer == "vin sys 5v0" && inner.starts_with("vddq");
        is_fed || (INPUTS.contains(&outer) && !INPUTS.contains(&inner) && inner != "vdd mux")
    },
    // It feeds the carrier board.
    is_beside: |name| name == "vdd mux",
    ..ANY
};

fn parser(head: &[TextLine]) -> Option<Parser> {
    let mut names: Vec<String> = Vec::new();
    for (name, _) in head.iter().flat_map(|line| rails(&line.text)) {
        if !names.iter().any(|known| known == name) && names.len() < 64 {
            names.push(name.to_owned());
        }
    }
    let headings = names.iter().map(|name| format!("{name} (mW)"));
    let headings: Vec<_> = ["time".to_owned()].into_iter().chain(headings).collect();
    Some(Parser::new(headings, move |line| {
        // Older versions print no time, unless a loop puts one in front.
        let Some((time, _)) = line.split_once("RAM ") else { return stray() };
        let found = rails(line);
        let now = |name: &String| found.iter().find(|it| it.0 == name).map_or("", |it| it.1);
        let time = time.trim_matches([' ', '\t', ',', ';', ':', '|', '[', ']']);
        Some([time].into_iter().chain(names.iter().map(now)).map(str::to_owned).collect())
    }))
}

/// `VDD_IN 6000mW/5900mW` or, in older versions, `VDD_IN 6000/5900`.
fn rails(line: &str) -> Vec<(&str, &str)> {
    let is_number = |text: &str| text.trim_end_matches("mW").parse::<u32>().is_ok();
    let words: Vec<_> = line.split_whitespace().collect();
    let rail = |at: usize| {
        let (name, (now, rest)) = (words[at - 1], words[at].split_once('/')?);
        let is_power = is_number(now) && (now.ends_with("mW") || rest.split('/').all(is_number));
        // `NC` is a channel that is not connected, and a cut line may end in `RAM 1/2`.
        let is_rail = name.starts_with(|c: char| c.is_ascii_uppercase())
            && !["NC", "RAM", "IRAM", "SWAP"].contains(&name);
        (is_power && is_rail).then(|| (name, now.trim_end_matches("mW")))
    };
    (1..words.len()).filter_map(rail).collect()
}
