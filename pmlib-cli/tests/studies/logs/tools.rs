use super::*;

/// Of `nvidia-smi`, for GPUs of 100 W, 200 W and so on. `row` has `T`, `N` and `P` to fill in.
fn smi(header: &str, row: &str, gpus: u64, apart: u64) -> String {
    log(header, |at| {
        lines(0..gpus, |gpu| {
            let time = format!("2026/03/14 09:26:{at:02}.{:03}", gpu * apart);
            let row = row.replace("{T}", &time).replace("{N}", &gpu.to_string());
            row.replace("{P}", &format!("{}.00", 100 * (gpu + 1)))
        })
    })
}

#[test]
fn nvidia_smi_gives_the_sum_of_its_gpus_whatever_was_queried() {
    for (header, row) in [
        ("timestamp, index, name, power.draw [W]\n", "{T}, {N}, NVIDIA A100, {P} W"),
        ("power.draw [W], pci.bus_id, timestamp\n", "{P}, 00000000:{N}7:00.0, {T}"),
        (
            "timestamp, uuid, power.limit [W], power.draw.average [W], power.draw.instant [W]\n",
            "{T}, GPU-{N}f3a, 700.00 W, {P} W, {P} W",
        ),
        (
            "timestamp, name, pstate, utilization.gpu [%], power.draw [W]\n",
            "{T}, NVIDIA H100, P0, 9{N} %, {P} W",
        ),
        ("timestamp, power.draw [W], power.draw.instant [W]\n", "{T}, [N/A], {P} W"),
        ("", "{T}, {N}, NVIDIA A100-SXM4-40GB, {P} W"),
        ("", "{T}, {N}, {P} W"),
        ("", "{T}, NVIDIA A100, {P} W"),
    ] {
        for (gpus, apart) in [(1, 0), (4, 0), (8, 3)] {
            let joules = 500.0 * (gpus * (gpus + 1)) as f64;
            assert_whole(&smi(header, row, gpus, apart), "", joules);
        }
    }
    let report = report_of(
        &smi("timestamp, index, power.draw [W]\n", "{T}, {N}, {P} W", 2, 3),
        "",
        3000.0,
        "",
    );
    assert_eq!(domains(&report), ["*gpu 0", "*gpu 1"]);
    assert_eq!(report["nodes"][0]["coverage"], "parts");
}

#[test]
fn polls_of_one_gpu_within_a_loops_second_are_not_added() {
    let text = log("time, power.draw [W]\n", |at| format!("{at}, 100.00 W\n").repeat(2));
    assert_has(&assert_whole(&text, "", 1000.0), &["averaged"]);
}

#[test]
fn a_log_without_times_needs_its_interval() {
    for (text, joules) in [
        (smi("power.draw [W]\n", "{P} W", 1, 0), 2000.0),
        (smi("", "{P}", 1, 0), 2000.0),
        (smi("index, power.draw [W]\n", "{N}, {P} W", 3, 0), 12_000.0),
        (
            log("# gpu   pwr gtemp\n# Idx     W     C\n", |_| {
                "    0   100    50\n    1   200     -\n".into()
            }),
            6000.0,
        ),
        (log("", |_| "Core\tCPU\tPkgWatt\n-\t-\t100.00\n0\t0\t100.00\n1\t1\n".into()), 2200.0),
        (log("", |_| "Busy%\tPkgWatt\n5.0\t100.00\n5.0\t50.00\n5.0\t50.00\n".into()), 2200.0),
        (log("", |_| "RAM 1/2MB (lfb 1x4MB) POM_5V_IN 5000/4000 POM_5V_GPU 10/10\n".into()), 100.0),
        (log("", |_| "    Instantaneous power reading:     100 Watts\n".into()), 2000.0),
    ] {
        assert_refused(&text, "", &["no time", "--interval"]);
        assert_whole(&text, "--interval 2s", joules);
    }
}

#[test]
fn dmon_and_rocm_smi_repeat_their_headers() {
    let header =
        "#Date       Time        gpu   pwr gtemp\n#YYYYMMDD   HH:MM:SS    Idx     W     C\n";
    let dmon = log("", |at| {
        let rows =
            lines(0..2, |gpu| format!(" 20260314   09:26:{at:02}    {gpu}   {}00     -", gpu + 1));
        if at % 4 == 0 { header.to_owned() + &rows } else { rows }
    });
    assert_whole(&dmon, "", 3000.0);
    let rocm = log("", |at| {
        let rows = lines([(0, 500), (1, 300)], |(card, watts)| {
            format!("{},card{card},{watts}.0", UNIX + at)
        });
        format!("timestamp,device,Average Graphics Package Power (W)\n{rows}\n")
    });
    let report = report_of(&rocm, "", 8000.0, "");
    assert_has(&report["notes"].to_string(), &["lacks the processor"]);
}

#[test]
fn turbostat_gives_packages_and_memory_from_its_summary_rows() {
    let preamble = "turbostat version 2024.05.10\ncpu0: MSR_RAPL_POWER_UNIT: 0x000a0e03 (0.125000 Watts, 0.000061 Joules, 0.000977 sec.)\nRAPL: 1748 sec. Joule Counter Range, at 150 Watts\n";
    // Each row is the mean since the one before, so the first doesn't count.
    let summary = log(
        &format!(
            "{preamble}usec\tTime_Of_Day_Seconds\tBusy%\tPkgWatt\tCorWatt\tRAMWatt\tSysWatt\tPKG_%\n"
        ),
        |at| {
            format!(
                "90\t{}.000100\t50.00\t{}.00\t80.00\t20.00\t300.00\t0.00\n",
                UNIX + 5 * at,
                if at == 0 { 900 } else { 120 }
            )
        },
    );
    let report = report_of(&summary, "", 7000.0, "");
    assert_eq!(domains(&report), ["*PkgWatt", "CorWatt<PkgWatt", "*RAMWatt", "SysWatt"]);
    assert_whole(&summary, "--power PkgWatt", 6000.0);
    let joules = log("Time_Of_Day_Seconds\tPkg_J\tCor_J\tRAM_J\n", |at| {
        format!("{}.5\t600.00\t400.00\t100.00\n", UNIX + 5 * at)
    });
    assert_whole(&joules, "", 7000.0);
    for (headings, cpus) in
        [("Package\tCPU\t", ["-\t-\t", "0\t0\t", "0\t1\t", "1\t2\t"]), ("", [""; 4])]
    {
        let per_cpu = log("", |at| {
            let rows = cpus.iter().zip([
                ("9", "\t200.00"),
                ("3", "\t100.00"),
                ("5", ""),
                ("9", "\t100.00"),
            ]);
            let rows = lines(rows, |(cpu, (late, watts))| {
                format!("{}.000{late}\t{cpu}50.00{watts}", UNIX + at)
            });
            format!("Time_Of_Day_Seconds\t{headings}Busy%\tPkgWatt\n{rows}")
        });
        assert_whole(&per_cpu, "", 2000.0);
        assert_whole(&per_cpu.replace('\t', "  "), "", 2000.0);
    }
}

#[test]
fn perf_gives_every_interval_of_packages_and_memory_in_each_of_its_forms() {
    let perf = |row: &str| {
        log("# started on Sat Mar 14 09:26:00 2026\n\n", |at| {
            let events = [
                ("pkg", "50.50"),
                ("cores", "30.00"),
                ("gpu", "1.00"),
                ("ram", "9.50"),
                ("psys", "99.00"),
            ];
            lines(events, |(event, joules)| {
                let row =
                    row.replace("{E}", &format!("power/energy-{event}/")).replace("{J}", joules);
                row.replace("{C}", &joules.replace('.', ","))
                    .replace("{T}", &format!("{:>6}.000100000", at + 1))
            })
        })
    };
    for (row, joules) in [
        ("{T},{J},Joules,{E},2002000000,100.00,,", 660.0),
        ("\"{T}\", \"{J}\", \"JOULES\", \"{E}\"", 660.0),
        ("{T};{C};Joules;{E};2002000000;100,00;;", 660.0),
        ("{T},{C},Joules,{E},2002000000,100,00,,", 660.0),
        ("{T}              {J} Joules {E}     \n{T}      1,234,567      cycles", 660.0),
        ("{T},S0,1,{J},Joules,{E},1,100.00,,\n{T},S1,1,{J},Joules,{E},1,100.00,,", 1320.0),
        ("{T} CPU0     {J} Joules {E}\n{T} CPU64    {J} Joules {E}", 1320.0),
    ] {
        assert_whole(&perf(row), "", joules);
    }
    let plain = perf("{T},{J},Joules,{E},2002000000,100.00,,");
    assert_whole(&plain, "--header-line 0 --time 1 --energy 2 --per-row", 660.0);
    let failed = plain.replace("5.000100000,50.50", "5.000100000,<not counted>");
    assert_incomplete(&failed, "", 660.0 - 2.0 * 50.5);
}

#[test]
fn tegrastats_gives_each_modules_total() {
    for (rails, watts) in [
        ("VDD_IN 6000mW/5000mW VDD_CPU_GPU_CV 2000mW/2000mW VDD_SOC 1000mW/1000mW", 6.0),
        ("VDD_SYS_GPU 152/152 VDD_SYS_SOC 687/687 VDD_IN 3056/3000 VDD_SYS_DDR 883/883", 3.056),
        ("GPU 1000/1 CPU 2000/1 SOC 3000/1 CV 0/0 VDDRQ 500/1 SYS5V 1500/1", 8.0),
        (
            "VDD_GPU_SOC 5000mW/1mW VDD_CPU_CV 1000mW/1mW VIN_SYS_5V0 4000mW/1mW NC 0mW/0mW VDDQ_VDD2_1V8AO 900mW/1mW",
            10.0,
        ),
        (
            "VDD_GPU 2000mW/1mW/9mW VDD_CPU_SOC_MSS 6000mW/1mW/9mW VIN_SYS_5V0 5000mW/1mW/9mW VIN 20000mW/1mW/9mW",
            20.0,
        ),
    ] {
        let text = log("", |at| {
            format!(
                "03-04-2026 09:26:{at:02} RAM 2000/7000MB (lfb 20x4MB) SWAP 0/3000MB (cached 0MB) CPU [50%@1400,off] EMC_FREQ 0%@2133 GR3D_FREQ 30% cpu@41.5C {rails}\n"
            )
        });
        assert_whole(&text, "", 10.0 * watts);
    }
}

#[test]
fn ptdaemon_has_a_gap_where_it_writes_minus_one() {
    let text = log("", |at| {
        let watts = if at == 5 { -1 } else { 300 };
        format!(
            "Time,03-14-2026 09:26:{at:02}.250,Watts,{watts}.000000,Volts,230.0,Amps,1.3,PF,0.99,Mark,run,Ch1,Watts,100.0\n"
        )
    });
    for options in
        ["", "--header-line 0", "--time 2 --power 4", "--time 2 --power 4 --header-line 0"]
    {
        assert_incomplete(&text, options, 2400.0);
        assert_incomplete(&text.replace(',', "\t"), options, 2400.0);
    }
}

#[test]
fn a_loop_over_ipmitool_works_wherever_it_puts_the_time() {
    let dcmi = "\n    Instantaneous power reading:   220 Watts\n    Minimum during sampling period:   6 Watts\n    Maximum during sampling period:   500 Watts\n    Average power reading over sample period:   300 Watts\n    IPMI timestamp:     Sat Mar 14 09:26:{S} 2026\n    Sampling period:     00000001 Seconds.\n    Power reading state is:     activated\n\n";
    for poll in [
        dcmi,
        &format!("Sat Mar 14 09:26:{{S}} CET 2026\n{dcmi}"),
        &format!("17734803{{S}}{}", dcmi.replace('\n', "")),
        "2026-03-14 09:26:{S}     Instantaneous power reading:   220 Watts",
        "17734803{S}.5,    Instantaneous power reading:   220 Watts",
        "17734803{S} Pwr Consumption  | 77h | ok  |  7.1 | 220 Watts",
        "2026-03-14T09:26:{S}+01:00,Pwr Consumption,220,Watts,ok",
        "09:26:{S}\nFan1 | 5000 RPM | ok\nPS1 Input Power | 120 Watts | ok\nPS2 Input Power | 100 Watts | ok\nPS1 Output Power | 110 Watts | ok\nCPU Power | 90 Watts | ok",
        "17734803{S}\nTotal Power | 220.000 | Watts | ok | na\nPSU1 Power | 110.000 | Watts | ok | na",
    ] {
        assert_whole(&log("", |at| poll.replace("{S}", &format!("{at:02}")) + "\n"), "", 2200.0);
    }
    let failing = log("", |at| match at {
        5 => format!("{} Error: Unable to establish IPMI v2 / RMCP+ session\n", UNIX + at),
        _ => format!("{} Instantaneous power reading: 220 Watts\n", UNIX + at),
    });
    assert_incomplete(&failing, "", 1760.0);
    assert_incomplete(&failing, "--header-line 0 --time 1 --power 5", 1760.0);
}

#[test]
fn power_gadget_gives_packages_and_memory_and_its_footer_is_left_out() {
    let header = "System Time,RDTSC,Elapsed Time (sec), CPU Utilization(%),Processor Power_0(Watt),Cumulative Processor Energy_0(Joules),Cumulative Processor Energy_0(mWh),IA Power_0(Watt),DRAM Power_0(Watt),GT Power_0(Watt),Package PL1_0(Watt),Package Power Limit_0(Watt),Platform PsysPL1_0(Watt)\n";
    let text = log(header, |at| {
        let seconds = at + 1;
        format!(
            "09:26:{seconds:02}:500,{at}000,   {seconds}.000,  5.000,  20.000,{}.000,{:.3},  15.000,   2.000,   1.000,  45.000,  45.000,  90.000\n",
            20 * seconds,
            seconds as f64 / 0.18
        )
    });
    let text = text
        + "\nTotal Elapsed Time (sec) = 11.000000\n\nCumulative Processor Energy_0 (Joules) = 220.000000\n";
    assert_has(&assert_whole(&text, "", 242.0), &["2 rows with no data"]);
}

#[test]
fn rows_with_words_and_no_header_need_no_options() {
    for (row, joules) in [
        ("2026-03-14 09:26:{S} node1 power 250 W ok", 2500.0),
        ("17734803{S},node1,250\n17734803{S},node2,150", 4000.0),
        ("[2026-03-14 09:26:{S}] Power: 250 W", 2500.0),
        ("pdu;17734803{S};250,5;Watts;230;Volts", 2505.0),
        ("Sat Mar 14 09:26:{S} CET 2026 Power: 0.25 kW", 2500.0),
    ] {
        let text = log("", |at| row.replace("{S}", &format!("{at:02}")) + "\n");
        assert_whole(&text, "", joules);
        assert_whole(&text, "--header-line 0", joules);
    }
}

#[test]
fn a_word_before_a_number_is_not_the_unit_of_the_number_before() {
    let text = log("", |at| format!("t,{at},Volts,230,Watts,220,Amps,1\n"));
    assert_refused(&text, "", &["--power"]);
    assert_whole(&text, "--power 6", 2200.0);
}
