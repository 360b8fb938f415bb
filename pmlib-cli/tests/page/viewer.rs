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
    browser: MutexGuard<'static, Option<Browser>>,
    /// The text report of the run that is shown.
    pub report: String,
}

impl Viewer {
    /// `None` skips the test.
    pub fn of_page(page: &Path) -> Option<Self> {
        // The tests take turns with one browser. It ends when its pipes close.
        static BROWSER: Mutex<Option<Browser>> = Mutex::new(None);
        has_tool("chromium").then(|| {
            let mut browser = BROWSER.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            browser.get_or_insert_with(Browser::start).open(page);
            Self { browser, report: String::new() }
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

    /// Goes on to another job's page.
    pub fn show(&mut self, job: &Job) {
        let folder = tempfile::tempdir().unwrap();
        job.write(folder.path());
        self.show_recording(folder.path());
    }

    pub fn show_recording(&mut self, folder: &Path) {
        assert!(self.faults().is_empty(), "{:#?}", self.faults());
        let page = folder.join("page.html");
        self.report = report(folder, &page);
        self.open(&page);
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
        self.tooltip()
    }

    pub fn tooltip(&mut self) -> String {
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

    pub fn click(&mut self, chart: &str, at: (f64, f64)) {
        self.drag(chart, at, at, 1);
    }

    pub fn double_click(&mut self, chart: &str, at: (f64, f64)) {
        (1..=2).for_each(|clicks| self.drag(chart, at, at, clicks));
    }

    /// Presses each of the keys, which are named as in the DOM and parted by spaces.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let code = if key == "Tab" { 9 } else { 0 };
            for kind in ["rawKeyDown", "keyUp"] {
                let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
        self.wait_for_a_frame();
    }

    /// Presses the chart's button for `SVG` or `CSV`, and gives the file's text.
    pub fn save(&mut self, chart: &str, format: &str) -> String {
        let button = format!("document.querySelector('.{chart} [aria-label$={format}]')");
        let (name, text) = self.download(&format!("{button}.click()"));
        assert!(name.ends_with(&format!(".{}", format.to_lowercase())), "{name}");
        text
    }

    /// The text of an SVG file, a line for each piece. The file must be well-formed.
    pub fn svg_text(&mut self, svg: &str) -> String {
        let script = format!(
            "{{ const file = new DOMParser().parseFromString({}, 'image/svg+xml');
               if (file.querySelector('parsererror, image, script')) throw file.documentElement.textContent;
               [...file.querySelectorAll('text')].map((it) => `\\n${{it.textContent}}`).join('') }}",
            json!(svg)
        );
        format!("{}\n", self.evaluate(&script).as_str().unwrap())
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
        self.browser.as_ref().unwrap()
    }
}

impl DerefMut for Viewer {
    fn deref_mut(&mut self) -> &mut Browser {
        self.browser.as_mut().unwrap()
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            *self.browser = None;
        } else {
            self.wait_for_a_frame();
            assert!(self.faults().is_empty(), "{:#?}", self.faults());
        }
    }
}
