// scratch
use super::{
    job::*,
    loads::Load::{self, *},
    program::*,
    random::*,
    score::*,
    sensors::*,
};
fn var(n: &str, d: &str) -> String {
    std::env::var(n).unwrap_or(d.into())
}
#[test]
#[ignore]
fn lab() {
    let vary = var("VARY", "0") == "1";
    let (from, seeds): (u64, u64) =
        (var("FROM", "0").parse().unwrap(), var("N", "10").parse().unwrap());
    let v: u32 = var("V", "0").parse().unwrap();
    let (fs, fl) = (var("S", ""), var("L", ""));
    let names = [
        "ideal", "late20", "late100", "a100", "rapl", "frontier", "amd", "lag", "win", "pow100",
        "pow25", "pow1s",
    ];
    let loads = [
        Slow,
        Medium,
        Short,
        Four,
        Ramp,
        EndsInWait,
        Drift,
        Varying,
        AfterSetUp,
        Locked,
        Free(8),
        Barrier(8),
        Free(64),
        Barrier(128),
        Many(30),
        Many(60),
        Many(100),
        Many(200),
    ];
    let mut totals = [0; 4];
    for (si, name) in names.iter().enumerate() {
        if !fs.is_empty() && !fs.split(',').any(|it| it == *name) {
            continue;
        }
        for (li, load) in loads.iter().enumerate() {
            let ln = format!("{load:?}");
            if !fl.is_empty() && !fl.split(',').any(|it| ln.starts_with(it)) {
                continue;
            }
            if fl.is_empty()
                && ((li == 12 || li == 13) && ![0, 4].contains(&si) || li > 14 || li == 8 && si > 0)
            {
                continue;
            }
            let within = if vary { None } else { limit(name, *load) };
            let (mut score, mut short, t) = (Score::default(), 0, std::time::Instant::now());
            let mut lines = vec![];
            for seed in from..from + seeds {
                let r = &mut Random(seed * 1000 + si as u64 * 50 + li as u64);
                let mut kind = match *name {
                    "ideal" => Kind::ideal(),
                    "late20" => Kind::late(0.1, 0.02),
                    "late100" => Kind::late(0.104, 0.1),
                    "a100" => Kind::part_time(),
                    "rapl" => Kind::rapl(),
                    "frontier" => Kind::cray_ex(),
                    "amd" => Kind::lagging_power(),
                    "lag" => Kind { lag: 0.03, ..Kind::late(0.1, 0.03) },
                    "win" => Kind {
                        family: Family::NvmlCounter,
                        window: Some(0.06),
                        noise: 0.01,
                        ..Kind::late(0.1, 0.04)
                    },
                    "pow100" => Kind::power_only(0.1),
                    "pow25" => Kind::power_only(0.025),
                    _ => Kind::power_only(1.0),
                };
                let mut scale = 1.0;
                if vary {
                    scale = r.spread_evenly(0.5, 3.0);
                    kind.delay *= r.between(0.3, 2.0);
                    kind.lag *= r.between(0.3, 1.5);
                    if kind.period > 0.01 {
                        kind.period *= r.between(0.98, 1.1);
                    }
                }
                let program = Program::new(&load.plans(scale, r)).with_late_marks(r);
                let figures = measure(&program, kind, r);
                let sum: f64 = figures.values().map(|it| it.own_joules).sum();
                let total = figures[""].energy.joules.unwrap_or(f64::NAN);
                if figures.values().all(|it| it.energy.joules.is_some() || it.own_joules < 1.0)
                    && !((sum / total - 1.0).abs() < 0.002)
                    && v > 0
                {
                    lines.push(format!(
                        "   seed {seed} sum {sum:.1} total {total:.1} truth {:.1}",
                        program.truths[""]
                    ));
                }
                let all = Outcome::all(&program, &figures);
                let is_short =
                    |o: &Outcome| within.is_some_and(|w| o.error().is_none_or(|e| e.abs() > w));
                short += all.iter().filter(|o| is_short(o)).count();
                if v > 1 || v > 0 && all.iter().any(|o| o.is_wrong() || is_short(o)) {
                    lines.push(format!(
                        "   seed {seed} x{scale:.2} {}",
                        all.iter()
                            .filter(|o| all.len() < 6 || o.is_wrong())
                            .map(|o| o.to_string())
                            .collect::<Vec<_>>()
                            .join("; ")
                    ));
                }
                score.0.extend(all);
            }
            let mut w: Vec<_> = score
                .0
                .iter()
                .filter_map(|o| {
                    Some(50.0 * (o.energy.likely_high? - o.energy.likely_low?) / o.truth)
                })
                .collect();
            w.sort_by(f64::total_cmp);
            let (wrong, unb) =
                (score.count(Outcome::is_wrong), score.count(|o| o.misses_bounds(0.002)));
            let f = |n: usize, s: &str| if n > 0 { format!(" {s} {n}") } else { String::new() };
            println!(
                "{name:8} {ln:12} giv {:3.0} cov {:3.0}{} err {:4.1} +-{:4.1} {:3}ms{}{}{}",
                100.0 * score.given(),
                100.0 * score.covered(1e-9),
                if score.covered(1e-9) < 0.9 { "!" } else { " " },
                score.median_error().unwrap_or(0.0),
                w.get(w.len() / 2).unwrap_or(&0.0),
                t.elapsed().as_millis() as u64 / seeds,
                f(wrong, "WRONG"),
                f(short, "SHORT"),
                f(unb, "unb")
            );
            for l in lines.iter().take(if v > 1 { 99 } else { 3 }) {
                println!("{l}")
            }
            totals[0] += wrong;
            totals[1] += short;
            totals[2] += score.count(|o| o.error().is_some());
            totals[3] += score.0.len();
        }
    }
    println!("wrong, short, given, all: {totals:?}");
}
fn limit(s: &str, l: Load) -> Option<f64> {
    Some(match (s, l) {
        ("ideal" | "late20" | "late100", Slow) => 6.,
        ("a100", Slow) => 8.,
        ("frontier", Slow) => 12.,
        ("ideal" | "late20" | "late100" | "a100", Medium) => 4.,
        ("ideal" | "late20" | "late100" | "a100", Short) => 15.,
        ("ideal" | "late20" | "late100" | "a100", Four) => 10.,
        ("ideal", Ramp | Drift | AfterSetUp) => 10.,
        ("rapl", Slow | Medium) => 2.,
        ("rapl", Short | Four) => 4.,
        ("rapl", Ramp | Drift) => 5.,
        ("ideal" | "rapl", Free(8) | Barrier(8)) => 6.,
        ("late100", Free(8) | Barrier(8)) => 10.,
        ("rapl", Free(64)) => 10.,
        _ => return None,
    })
}
