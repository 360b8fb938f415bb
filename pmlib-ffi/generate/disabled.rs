//! The calls as they are with `PMLIB_DISABLE`: they need no library, succeed, and give no value.

use cbindgen::Bindings;

/// What a call returns, and what it does first in C and in Fortran.
pub struct Stub {
    pub result: Option<&'static str>,
    pub c: &'static str,
    pub fortran: &'static str,
}

/// `result` is `None` for text, which is empty.
pub fn stub(function: &str) -> Stub {
    let (result, c, fortran) = match function {
        "pm_error_message" | "pm_get_counter_label" | "pm_measure_path" | "pm_measure_json" => {
            return Stub { result: None, c: "", fortran: "" };
        }
        "pm_range_begin" | "pm_range_begin_n" | "pm_measure_begin" => ("1", "", ""),
        "pm_catalogue_entry" | "pm_catalogue_find" => ("PM_ERROR_NOT_OPEN", "", ""),
        "pm_get_counters" => ("0", "while (n > 0) values[--n] = 0;", "values(1:n) = 0"),
        "pm_get_counters_firstn" => (
            "0",
            "while (n > 0) if (--n < PM_NCOUNTERS) values[n] = 0;",
            "values(1:min(n, PM_NCOUNTERS)) = 0",
        ),
        "pm_read" => (
            "PM_ERROR_NOT_OPEN",
            "pm_no_reading(reading);",
            "reading = pm_reading(reading%size, 0, 0, PM_ERROR_NOT_OPEN, 0, 0)",
        ),
        "pm_read_many" => (
            "PM_ERROR_NOT_OPEN",
            "while (n > 0) pm_no_reading(&readings[--n]);",
            "readings(1:n) = pm_reading(0, 0, 0, PM_ERROR_NOT_OPEN, 0, 0)",
        ),
        "pm_region_so_far" | "pm_region_settled" | "pm_measure_figures" => (
            "PM_ERROR_UNKNOWN_VALUE",
            "pm_no_figures(out);",
            "out = pm_figures(out%size, 0, 0, nan(), nan(), nan(), nan(), nan(), 0, 0)",
        ),
        _ => ("0", "", ""),
    };
    Stub { result: Some(result), c, fortran }
}

const C_HELPERS: &str = "
#else /* PMLIB_DISABLE: no library is needed. Every call does nothing, and reads give no value. */

#include <math.h>

static inline void pm_no_reading(pm_reading *out) {
    const pm_reading none = {sizeof(pm_reading), 0, 0, PM_ERROR_NOT_OPEN, 0, 0};
    if (out) *out = none;
}
static inline void pm_no_figures(pm_figures *out) {
    const pm_figures none = {sizeof(pm_figures), 0, 0, NAN, NAN, NAN, NAN, NAN, 0, 0};
    if (out) *out = none;
}
";

/// Gives cbindgen's `header` a second form of each call.
pub fn add_to_header(header: &str, bindings: &Bindings) -> Result<String, String> {
    let unexpected = || "cbindgen's header has an unexpected shape".to_owned();
    let start = header.find("#ifdef __cplusplus\nextern").ok_or_else(unexpected)?;
    let end = header.rfind("\n#endif").ok_or_else(unexpected)?;
    let (calls, mut stubs) = (&header[start..end], C_HELPERS.to_owned());
    for function in &bindings.functions {
        let name = function.path.name();
        let is_its =
            |text: &&str| [" ", "*"].iter().any(|it| text.contains(&format!("{it}{name}(")));
        let declaration = calls.split("*/\n").filter_map(|it| it.split(';').next()).find(is_its);
        let declaration =
            declaration.ok_or_else(unexpected)?.split_whitespace().collect::<Vec<_>>().join(" ");
        let Stub { result, c, .. } = stub(name);
        let unused = function.args.iter().flat_map(|it| &it.name).map(|it| format!("(void){it};"));
        let result = match result {
            _ if declaration.starts_with("void ") => String::new(),
            Some(result) => format!("return {result};"),
            None => "static char none[1]; return none;".to_owned(),
        };
        let body: Vec<_> =
            unused.chain([c.to_owned(), result]).filter(|it| !it.is_empty()).collect();
        let lines: String = body
            .chunk_by(|_, it| it.starts_with("(void)"))
            .map(|it| format!("    {}\n", it.join(" ")))
            .collect();
        stubs += &format!("static inline {declaration} {{\n{lines}}}\n");
    }
    let (before, after) = (&header[..start], &header[end..]);
    Ok(format!(
        "{before}#ifndef PMLIB_DISABLE\n\n{calls}{stubs}\n#endif /* PMLIB_DISABLE */\n{after}"
    ))
}
