fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The number changes only if the C interface breaks, whatever the version does.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpmlib.so.0");
    // Helper threads and fork handlers outlive a `dlclose`, so the code must stay mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
