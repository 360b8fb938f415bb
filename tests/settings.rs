use pmlib_core::Settings;

#[test]
fn a_misspelt_backend_is_an_error_that_names_the_variable() {
    let lookup = |name: &str| (name == "PMLIB_BACKENDS").then(|| "rapel".into());
    let message = Settings::from_lookup(lookup).unwrap_err().to_string();
    assert!(message.contains("PMLIB_BACKENDS") && message.contains("rapel"), "{message}");
}
