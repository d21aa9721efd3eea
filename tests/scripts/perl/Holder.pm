# What the heap tests' scripts share, and a module with lexicals of its own.
package Holder;
use strict;
use warnings;

use Exporter 'import';
our @EXPORT = qw(blob ready %exported);    ## no critic (AutomaticExportation)
our %exported;

# A string of so many times 100,000 bytes, which shares them with no other.
sub blob {
    my $text = 'secret value';
    vec( $text, ( $_[0] // 1 ) * 100_000 - 1, 8 ) = 1;
    return $text;
}

# Waits for a line, or for the end of the input.
sub ready {
    syswrite STDOUT, "ready\n";
    sysread STDIN, my $line, 1;
}

my %private;
sub remember { $private{ $_[0] } = $_[1] }
sub recall   { $private{ $_[0] } }

1;
