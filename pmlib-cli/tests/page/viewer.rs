//! A person in front of a page: points, drags and reads what is shown.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::job::Job;
use crate::support::{clear_settings, has_tool, stdout_of};

/// Writes the page of the run in `folder`, and returns the text report.
pub fn report(folder: &Path, page: &Path) -> String {
    let mut command = Command::new(crate::PMLIB);
    stdout_of(clear_settings(&mut command).arg("report").arg(folder).arg("--html").arg(page))
}

/// The test fails if the page logs or throws anything, or asks for anything.
pub struct Viewer {
    browser: Browser,
    /// The text report of the run that is shown.
    pub report: String,
    _turn: MutexGuard<'static, ()>,
}

impl Viewer {
    /// `None` skips the test.
    pub fn of_page(page: &Path) -> Option<Self> {
        // One browser at a time, however many cores there are.
        static TURN: Mutex<()> = Mutex::new(());
        has_tool("chromium").then(|| {
            let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let mut browser = Browser::start();
            browser.open(page);
            Self { browser, report: String::new(), _turn: turn }
        })
    }

    pub fn of_recording(folder: &Path) -> Option<Self> {
        let page = folder.join("page.html");
        let report = report(folder, &page);
        let mut viewer = Self::of_page(&page)?;
        viewer.report = report;
        Some(viewer)
    }

    pub fn of(job: &Job) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        job.write(folder.path());
        Self::of_recording(folder.path())
    }

    /// Runs `script` with `plot` as the chart of that class.
    pub fn on_plot(&mut self, chart: &str, script: &str) -> Value {
        self.evaluate(&format!(
            "{{ const {{ plot }} = document.querySelector('.{chart}'); {script} }}"
        ))
    }

    pub fn text(&mut self, selector: &str) -> String {
        let all =
            format!("[...document.querySelectorAll('{selector}')].map((it) => it.textContent)");
        self.evaluate(&format!("{all}.join('\\n')")).as_str().unwrap().to_owned()
    }

    /// The mouse at a point of a chart, given in the axes' units.
    pub fn mouse(&mut self, kind: &str, chart: &str, (x, y): (f64, f64), more: Value) {
        let mut event = self.on_plot(
            chart,
            &format!(
                "plot.over.scrollIntoView({{ block: 'nearest' }});
                 const box = plot.over.getBoundingClientRect();
                 ({{ x: Math.floor(box.left + plot.valToPos({x}, 'x')),
                     y: Math.floor(box.top + plot.valToPos({y}, 'y')) }})"
            ),
        );
        event["type"] = json!(kind);
        event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.call("Input.dispatchMouseEvent", event);
        self.wait_for_a_frame();
    }

    /// The tooltip there: its title and its rows, a line each, with `|` between cells.
    pub fn hover(&mut self, chart: &str, at: (f64, f64)) -> String {
        self.mouse("mouseMoved", chart, at, json!({}));
        let script = "{ const box = document.querySelector('.tooltip:not([hidden])');
            const cells = (row) => [...row.cells].map((cell) => cell.textContent).join('|');
            [box.firstChild.textContent, ...[...box.lastChild.rows].map(cells), ''].join('\\n') }";
        self.evaluate(script).as_str().unwrap().to_owned()
    }

    pub fn drag(&mut self, chart: &str, from: (f64, f64), to: (f64, f64), clicks: u8) {
        let button = || json!({"button": "left", "clickCount": clicks});
        self.mouse("mouseMoved", chart, from, json!({}));
        self.mouse("mousePressed", chart, from, button());
        self.mouse("mouseMoved", chart, to, json!({"button": "left", "buttons": 1}));
        self.mouse("mouseReleased", chart, to, button());
    }

    /// The ends of the chart's horizontal axis.
    pub fn range(&mut self, chart: &str) -> [f64; 2] {
        serde_json::from_value(self.on_plot(chart, "[plot.scales.x.min, plot.scales.x.max]"))
            .unwrap()
    }

    /// The colours, as they look on white, of the nine pixels around a point of the chart.
    pub fn colours(&mut self, chart: &str, (x, y): (f64, f64)) -> Vec<[f64; 3]> {
        let script = format!(
            "const copy = new OffscreenCanvas(3, 3).getContext('2d', {{ willReadFrequently: true }});
             copy.fillStyle = 'white';
             copy.fillRect(0, 0, 3, 3);
             copy.drawImage(plot.ctx.canvas, 1 - Math.floor(plot.valToPos({x}, 'x', true)),
                                             1 - Math.floor(plot.valToPos({y}, 'y', true)));
             [...copy.getImageData(0, 0, 3, 3).data]"
        );
        let bytes: Vec<f64> = serde_json::from_value(self.on_plot(chart, &script)).unwrap();
        bytes.chunks(4).map(|pixel| [pixel[0], pixel[1], pixel[2]]).collect()
    }

    /// Whether anything darker than the grid and the regions' tints is drawn there.
    pub fn has_ink(&mut self, chart: &str, at: (f64, f64)) -> bool {
        self.colours(chart, at).iter().any(|colour| colour.iter().any(|&channel| channel < 212.0))
    }
}

impl Deref for Viewer {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

impl DerefMut for Viewer {
    fn deref_mut(&mut self) -> &mut Browser {
        &mut self.browser
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.wait_for_a_frame();
            assert!(self.faults().is_empty(), "{:#?}", self.faults());
        }
    }
}
