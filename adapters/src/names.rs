//! Makes runtimes' names fit a report: demangled, short, and the same at every call.

use cpp_demangle::{DemangleOptions, Symbol};

/// A longer label loses its template arguments.
const SHORT: usize = 60;
const LONGEST: usize = 120;

/// Without what PyTorch's `emit_nvtx` appends, which differs from call to call.
#[inline]
pub fn without_call_details(label: &[u8]) -> &[u8] {
    const DETAILS: [&[u8]; 5] =
        [b", seq = ", b", stashed seq = ", b", op_id = ", b", sizes = ", b", input_op_ids = "];
    let mut commas = (0..label.len()).filter(|&at| label[at] == b',');
    let end = commas.find(|&at| DETAILS.iter().any(|detail| label[at..].starts_with(detail)));
    &label[..end.unwrap_or(label.len())]
}

/// A label that a person may have written stays as it is, unless it is long.
pub fn of_label(label: &[u8]) -> Vec<u8> {
    if label.len() <= SHORT {
        return label.to_vec();
    }
    shortened(&String::from_utf8_lossy(label))
}

/// A kernel with no label is named by its type, and then perhaps a slash and its tag's type.
pub fn of_kokkos_kernel(label: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(label);
    // Kokkos's own kernels have a View's label in brackets, which would make a region per View.
    if let Some((action, _)) = text.split_once(" [")
        && text.starts_with("Kokkos::")
    {
        return action.into();
    }
    // The demangler alone is not enough: it takes a label such as `f` for the type `float`.
    let is_mangled = text.len() > 4 && text.starts_with(|it: char| "NZ123456789".contains(it));
    if is_mangled && let Some(types) = text.split('/').map(demangled).collect::<Option<Vec<_>>>() {
        return shortened(&types.join("/"));
    }
    of_label(label)
}

/// From the linker's name for a function in C, C++, Fortran or Rust. It keeps one scope, such as
/// the class.
pub fn of_function(symbol: &str) -> String {
    let name = full_name(symbol);
    match name.rmatch_indices("::").nth(1) {
        Some((outer_end, _)) if !name.contains(['(', '{']) => name[outer_end + 2..].to_owned(),
        _ => name.clone(),
    }
}

fn full_name(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol).map(|it| format!("{it:#}"))
        && (symbol.starts_with("_R") || symbol.contains("17h"))
    {
        return without_templates(&rust);
    }
    // Compilers add such endings as `.constprop.0` and `._omp_fn.1`.
    let symbol = symbol.split('.').find(|part| !part.is_empty()).unwrap_or(symbol);
    if symbol.starts_with("_Z")
        && let Some(cpp) = demangled(symbol)
    {
        return without_templates(&cpp);
    }
    match symbol.strip_prefix("__").and_then(|it| it.split_once("_MOD_")) {
        Some((module, procedure)) => format!("{module}::{procedure}"),
        None => symbol.trim_end_matches('_').to_owned(),
    }
}

fn demangled(mangled: &str) -> Option<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    Symbol::new(mangled).ok()?.demangle_with_options(&options).ok()
}

fn without_templates(name: &str) -> String {
    let (mut plain, mut depth) = (String::new(), 0);
    for letter in name.chars() {
        match letter {
            '<' if !plain.ends_with("operator") => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => plain.push(letter),
            _ => {}
        }
    }
    if depth == 0 && !plain.is_empty() { plain } else { name.to_owned() }
}

/// Drops template arguments, and then the middle of a name that is still too long: either end may
/// be what tells it from others.
pub fn shortened(name: &str) -> Vec<u8> {
    let letters: Vec<_> = without_templates(name).chars().collect();
    let part = |letters: &[char]| String::from_iter(letters);
    match letters.len() {
        ..=LONGEST => part(&letters),
        count => part(&letters[..LONGEST / 2]) + "..." + &part(&letters[count - LONGEST / 2..]),
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_differs_from_call_to_call_is_stripped() {
        for (label, name) in [
            ("aten::mm, seq = 41, op_id = 977, sizes = [[2, 3]]", "aten::mm"),
            ("aten::add, op_id = 3", "aten::add"),
            ("halo, north", "halo, north"),
        ] {
            assert_eq!(without_call_details(label.as_bytes()), name.as_bytes());
        }
    }

    #[test]
    fn kokkos_kernels_keep_their_labels_and_get_their_types_demangled() {
        let long = format!("Solver<{}>::Sweep", "Kokkos::View<double*>, ".repeat(80));
        for (label, name) in [
            ("axpy<double>", "axpy<double>"),
            ("f", "f"),
            ("3D stencil", "3D stencil"),
            ("Normalise", "Normalise"),
            ("Kokkos::View::initialization [rho] via memset", "Kokkos::View::initialization"),
            ("N4heat7StencilIN6Kokkos6SerialEEE/7TagFast", "heat::Stencil/TagFast"),
            (&long, "Solver::Sweep"),
        ] {
            assert_eq!(String::from_utf8(of_kokkos_kernel(label.as_bytes())).unwrap(), name);
        }
        assert_eq!(of_label("µ".repeat(2000).as_bytes()).len(), 2 * LONGEST + 3);
    }

    #[test]
    fn functions_get_the_names_that_their_source_has() {
        for (symbol, name) in [
            ("_ZN9LAMMPS_NS12PairLJCutOMP7computeEii", "PairLJCutOMP::compute"),
            ("_ZN4heat5solveIdEEvPT_.constprop.0", "heat::solve"),
            ("__hydro_MOD_advect", "hydro::advect"),
            ("resid_", "resid"),
            ("main._omp_fn.0", "main"),
            ("f", "f"),
            ("_ZN4heat4step17h0123456789abcdefE", "heat::step"),
        ] {
            assert_eq!(of_function(symbol), name);
        }
    }
}
