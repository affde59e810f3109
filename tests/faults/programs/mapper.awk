BEGIN { "echo $$" | getline seed; srand(seed + 0) }
{
    for (i = 1; i <= NF; i++) {
        if ($i == "RAISE") { print "cannot take RAISE" > "/dev/stderr"; exit 3 }
        if ($i == "CRASH") system("kill -SEGV $PPID")
        if ($i == "FOR-NOW") { if ((getline state < ENVIRON["PASSING_FAULT"]) > 0) exit 3; continue }
        print (substr($i, 1, 1) == "?" ? int(rand() * 1000000) : "") $i "\t1"
    }
}
END { print "reporter:counter:seen,lines," NR > "/dev/stderr" }
