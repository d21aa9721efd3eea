# work.pl SECONDS [wait]: as work.lua. It needs no module beyond Debian's perl-base.
use strict;
use warnings;
use Config;
use List::Util qw(first);

my ($seconds, $waits) = @ARGV;
my $CLOCK_GETTIME = $Config{archname} =~ /^x86_64/ ? 228 : 113;
my $THREAD_CLOCK  = 3;

sub cpu_time {
    my $time = pack 'q2', 0, 0;
    syscall($CLOCK_GETTIME, $THREAD_CLOCK, $time) == 0 or die "clock_gettime: $!\n";
    my ($whole, $nanoseconds) = unpack 'q2', $time;
    return $whole + $nanoseconds / 1e9;
}

sub heavy { my $x = 0; $x = ($x + $_ * 3) % 1001 for 1 .. 6 * $_[0]; return $x }
sub light { my $x = 0; $x = ($x + $_ * 3) % 1001 for 1 .. $_[0];     return $x }

sub await_line {
    syswrite STDOUT, "ready\n";
    return sysread STDIN, my $line, 1;
}

sub share_out {
    my ($is_done) = @_;
    my ($in_heavy, $in_light) = (0, 0);
    do {
        my $n     = 5_000 + int rand 10_000;    # uneven, so that no timer falls into step
        my $began = cpu_time();
        heavy($n);
        my $between = cpu_time();
        light($n);
        $in_heavy += $between - $began;
        $in_light += cpu_time() - $between;
    } until $is_done->($in_heavy + $in_light);
    return 100 * $in_heavy / ($in_heavy + $in_light);
}

sub callback {
    if ($waits) {
        await_line() or die "no line\n";
        share_out(sub { -e 'go' });
    }
    my $share = share_out(sub { $_[0] >= $seconds });
    return printf "TRUTH heavy %.2f\nTRUTH light %.2f\n", $share, 100 - $share;
}

sub outer { return first(\&callback, 1) }

our @hoard = map { chr(64 + $_) x 100_000 } 1 .. 20;
outer();
exit 7;
