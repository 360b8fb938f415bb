//! A shell loop over `ipmitool dcmi power reading`, `sdr` or `sensor`. The time stands in front of
//! a reading, on a line of its own above it, or in the BMC's answer.

use std::collections::HashSet;

use super::{ANY, Parser, TextLine, Tool, stray};
use crate::table::date::Timestamp;

const DCMI: &str = "Instantaneous power reading";
const BMC_TIME: &str = "IPMI timestamp:";
/// How the other lines of DCMI's answer start.
const DCMI_REST: [&str; 6] =
    ["Minimum d", "Maximum d", "Average p", "IPMI t", "Sampling p", "Power reading s"];

pub const TOOL: Tool = Tool {
    name: "ipmitool",
    recognises: |line| {
        let is_sensor =
            line.contains("watts") && line.contains("| ok") || line.contains(",watts,ok");
        line.contains("instantaneous power reading:") || is_sensor
    },
    parser,
    devices: &["sensor"],
    // The supplies' inputs hold their outputs, and all that those feed.
    contains: |outer, inner| level(outer) > level(inner),
    ..ANY
};

/// How far out a sensor is: 3 for the whole node, 2 for a supply's input, 1 for its output, else 0.
fn level(sensor: &str) -> u8 {
    let has = |words: &[&str]| words.iter().any(|word| sensor.contains(word));
    let is_supply = sensor.starts_with("ps") || has(&["supply"]);
    let is_whole = [
        "pwr consumption",
        "power meter",
        "system level",
        "total power",
        "sys power",
        "system power",
        "node power",
    ];
    if is_whole.contains(&sensor) {
        3
    } else if !is_supply {
        0
    } else if has(&["out"]) {
        1
    } else {
        2
    }
}

fn parser(head: &[TextLine]) -> Option<Parser> {
    let has_own_times = head.iter().any(|line| leading_time(&line.text).is_some());
    let waits_for_bmc = !has_own_times && head.iter().any(|line| line.text.contains(BMC_TIME));
    let (mut time, mut waiting, mut sensors) = (String::new(), None, HashSet::new());
    Some(Parser::new(["time", "power (W)", "sensor"], move |line| {
        let rest = leading_time(line).map_or(line, |(own, rest)| {
            own.clone_into(&mut time);
            rest
        });
        let rest = rest.trim_matches(is_punctuation);
        if let Some((host, reading)) = rest.split_once(DCMI) {
            let watts = reading.split_once("Watts").map_or("", |(watts, _)| watts);
            waiting = Some([watts, host].map(|it| it.trim_matches(is_punctuation).to_owned()));
        } else if let Some((sensor, watts)) = sensor_reading(rest) {
            // A sensor that fails names no unit.
            if watts.is_some() {
                sensors.insert(sensor.to_owned());
            }
            if !sensors.contains(sensor) {
                return None;
            }
            waiting = Some([watts.unwrap_or_default(), sensor].map(str::to_owned));
        } else if !rest.is_empty() && !DCMI_REST.iter().any(|start| rest.starts_with(start)) {
            return stray();
        }
        if waits_for_bmc {
            leading_time(rest.split_once(BMC_TIME)?.1)?.0.clone_into(&mut time);
        }
        waiting.take().map(|[watts, sensor]| vec![time.clone(), watts, sensor])
    }))
}

fn is_punctuation(c: char) -> bool {
    c.is_whitespace() || ",;:|[]".contains(c)
}

/// The longest start of a line that is a date, a clock time or a number, and the rest.
fn leading_time(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(is_punctuation);
    let ends = line.match_indices([' ', '\t', ',', ';', '|', ']']).map(|(at, _)| at);
    let ends: Vec<_> = ends.chain([line.len()]).take(9).collect();
    ends.into_iter().rev().find_map(|end| {
        let time = line[..end].trim_end_matches(is_punctuation);
        let is_number =
            time.starts_with(|c: char| c.is_ascii_digit()) && time.parse::<f64>().is_ok();
        (is_number || Timestamp::parse(time).is_some()).then(|| (time, &line[end..]))
    })
}

/// `NAME | 220 Watts | ok`, `NAME | 77h | ok | 7.1 | 220 Watts` or `NAME,220.000,Watts,ok`.
fn sensor_reading(line: &str) -> Option<(&str, Option<&str>)> {
    let fields: Vec<_> =
        line.split(if line.contains('|') { '|' } else { ',' }).map(str::trim).collect();
    let watts =
        fields.iter().enumerate().find_map(|(at, field)| match field.strip_suffix("Watts")? {
            "" => Some((at.checked_sub(1)?, fields[at - 1])),
            number => Some((at, number.trim_end())),
        });
    let name = if watts.is_some_and(|(at, _)| at == 0) { "" } else { fields[0] };
    (fields.len() > 2 || (fields.len() == 2 && watts.is_some()))
        .then_some((name, watts.map(|(_, number)| number)))
}
