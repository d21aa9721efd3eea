# loop.pl WAIT: an event loop that waits in that way. Of its turns, one computes and one blocks.
# Prints the length and the CPU time of those two.
use strict;
use warnings;
use IO::Poll qw(POLLIN);
use IO::Select;
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC CLOCK_THREAD_CPUTIME_ID);

pipe my $quiet, my $unused or die "pipe: $!\n";
my $poll = IO::Poll->new;
$poll->mask( $quiet => POLLIN );
my %waits = (
    select => sub { IO::Select->new($quiet)->can_read(0.005) },
    poll   => sub { $poll->poll(0.005) },
    sleep  => sub { Time::HiRes::sleep(0.005) },
);

sub cpu_time { return clock_gettime(CLOCK_THREAD_CPUTIME_ID) }

sub compute {
    my ( $goal, $sum ) = ( cpu_time() + 0.3, 0 );
    while ( cpu_time() < $goal ) { $sum += $_ for 1 .. 20_000 }
    return $sum;
}

# In a loop that sleeps, another sleep would be taken for the loop's.
sub block { return $ARGV[0] eq 'sleep' ? system 'sleep', '0.4' : Time::HiRes::sleep(0.4) }

my %work = ( 20 => \&compute, 30 => \&block );
for my $turn ( 1 .. 40 ) {
    $waits{ $ARGV[0] }->();
    next if !$work{$turn};
    my ( $began, $used ) = ( clock_gettime(CLOCK_MONOTONIC), cpu_time() );
    $work{$turn}->();
    printf "%f %f\n", clock_gettime(CLOCK_MONOTONIC) - $began, cpu_time() - $used;
}
