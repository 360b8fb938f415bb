//! Taking charts off the screen: printing them, and saving them as SVG and CSV.

use std::process::Command;

use crate::assert_has;
use crate::job::Job;
use crate::support::{has_tool, stdout_of, succeed};
use crate::viewer::Viewer;

#[test]
fn a4_holds_the_whole_run_the_legends_colours_and_every_column() {
    let in_names = "_of_the_preconditioned_conjugate_gradient_solver_on_the_finest_grid";
    let job = Job { in_names, seconds: 20, ..Job::default() };
    let Some(mut page) = has_tool("pdftoppm").then(|| Viewer::of(&job)).flatten() else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("page.pdf");
    // This colour is in no chart once its line is hidden, so only its swatch can print it.
    let swatch = "{ const button = document.querySelectorAll('.power .legend button')[4];
        button.click(); button.style.opacity = 1; button.firstChild.style.height = '8px'; }";
    page.evaluate(swatch);
    page.print(&file);
    let text = stdout_of(Command::new("pdftotext").arg("-layout").arg(&file).arg("-"));
    assert_has(&text, &["W/node", "work/J", "accel3"]);
    assert!(!text.contains("Save as"), "{text}");

    let picture = succeed(Command::new("pdftoppm").args(["-r", "50"]).arg(&file)).stdout;
    let count =
        |colour: [u8; 3]| picture.windows(3).filter(|pixel| *pixel == colour).count() as f64;
    assert!(count([0x00, 0x9e, 0x73]) > 0.0, "the legend has no colours");
    // The tints of the first phase's 12 s, and of the last one's 5 s.
    let ratio = count([0xea, 0xf6, 0xe9]) / count([0xea, 0xf3, 0xfa]);
    assert!((ratio / (5.0 / 12.0) - 1.0).abs() < 0.15, "{ratio}");
    page.wait_for_a_frame();
    assert_eq!(page.on_plot("power", "plot.width"), 1224);
}

#[test]
fn each_chart_is_saved_as_vector_graphics_and_as_a_table_and_both_say_simulated() {
    let job = Job { nodes: 2, gap: 230..280, in_names: ";=1+1", ..Job::default() };
    let Some(mut page) = Viewer::of(&job) else { return };
    let first = "document.querySelector('.drawing, .timeline').className";
    assert_eq!(page.evaluate(first), "drawing");
    for (chart, words, cells) in [
        ("drawing", "\nEnergy (kJ)\n", "path,joules,self_joules,likely_low,likely_high,"),
        ("job", "\nGap from 23 to 28 s: ", "\n5,5.01,4870,4870,4870,"),
        ("heat", "\nnid000001;=1+1\n", "\n\"nid000001;'=1+1\",5,5.01,2440,2440,2440,"),
        ("regions", "\ncompute\n", "\nrank 1,1,\"step;'=1+1/halo\",call,12,15,1,"),
        ("power", "\nwithout accelerators\n", "\n25,25.01,,,,0,"),
        ("efficiency", "\n30 s\n", "\n15,15.01,0,0,0,"),
        ("change", "\n0 kW/s\n", "\n12,12.01,-13200,-13200,-13200,"),
        ("histogram", "\nrank 3\n", "\nrank 3,0.4,"),
    ] {
        let (svg, table) = (page.save(chart, "SVG"), page.save(chart, "CSV"));
        assert_has(&page.svg_text(&svg), &[words, "simulated"]);
        assert_has(&table, &[cells]);
        for row in csv::Reader::from_reader(table.as_bytes()).records() {
            assert_has(row.unwrap().iter().next_back().unwrap(), &["simulated"]);
        }
    }

    // What is saved is what is shown: here 10 s, with the node's line at 2430 W.
    page.drag("power", (1.0, 500.0), (11.0, 500.0), 1);
    assert!((page.save("power", "CSV").lines().count() as f64 - 1000.0).abs() < 15.0);
    let height = page.on_plot("power", "plot.valToPos(2430, 'y', true)").as_f64().unwrap();
    let svg = page.save("power", "SVG");
    let is_the_line =
        |it: &&str| it.contains(r##""#1f2933" stroke-width="2" "##) && it.find('"') > Some(999);
    let line = svg.split("<path d=\"").find(is_the_line);
    let y: f64 = line.unwrap().split([' ', 'L']).nth(1).unwrap().parse().unwrap();
    assert!((y - height).abs() < 0.1, "{y} is not {height}");
}
