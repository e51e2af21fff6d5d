# Ctrl-C may arrive at any safepoint, and one follows every call to the library. A plain `try` would miss it just
# after something was opened, and its `finally` could be cut short.

"Call `open()`, `work()`, and `close` with what `open` gave. Only `work` can be interrupted."
function bracketed(work, open, close)
    disable_sigint() do
        opened = open()
        try
            return reenable_sigint(work)
        finally
            close(opened)
        end
    end
end

"Call `work()`, and then `clean_up()`, which cannot be interrupted."
followed_by(work, clean_up) = bracketed(work, Returns(nothing), _ -> clean_up())

# The same for a macro's expression, whose variables stay in the user's scope. Leaving a `try` in any way restores
# the hold on interrupts that it began with.
function expression_followed_by(work, clean_up)
    body = Expr(:tryfinally, :(Base.sigatomic_end(); $work), :($clean_up; Base.sigatomic_end()))
    return :(Base.sigatomic_begin(); $body)
end
