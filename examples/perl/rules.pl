#!/usr/bin/perl
# Scores made-up mail by a list of rules, as a spam filter does. One line runs them all, and one of
# them is slow.
#
#     luasamp record --patterns -- perl examples/perl/rules.pl [MESSAGES]
use strict;
use warnings;

my @rules = (
    [ SHOUTING  => 1.5, qr/\b[A-Z]{8,}\b/ ],
    [ MONEY     => 2.0, qr/\$\d{1,3}(?:,\d{3})+/ ],
    [ URGENT    => 1.0, qr/\b(?:urgent|act now|last chance)\b/i ],
    [ BARE_HOST => 2.5, qr{https?://\d+\.\d+\.\d+\.\d+} ],
    [ PRIZE     => 3.0, qr/(?:\w+\s+){1,12}(?:prize|winner)s?\W/ ],
    [ OPT_OUT   => 0.5, qr/to (?:unsubscribe|be removed)/i ],
    [ BANGS     => 1.0, qr/!{3,}/ ],
);

my @words = qw(the meeting is moved to next week and we will send notes about our new release);
my @bait  = ( 'CONGRATULATIONS', '$1,000,000', 'act now', 'http://192.0.2.7', 'a prize!!!' );

sub invent {
    my $is_spam = rand() < 0.2;
    return join q{ },
        map { $is_spam && rand() < 0.02 ? $bait[ rand @bait ] : $words[ rand @words ] } 1 .. 300;
}

sub score {
    my ($message) = @_;
    my $score = 0;
    for my $rule (@rules) {
        my ( undef, $points, $pattern ) = @{$rule};
        $score += $points if $message =~ $pattern;
    }
    return $score;
}

srand 1;
my $messages = shift // 4000;
my $spam     = grep { score( invent() ) >= 5 } 1 .. $messages;
print "$spam of $messages messages are spam\n";
