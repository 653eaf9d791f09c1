#lang racket/base
(require racket/control)

(define fuel 0)

(define (say n)
  (when (> fuel 0)
    (printf "~a " n)
    (set! fuel (- fuel 1))
    (when (= fuel 0) (raise 'stopped))))

(define (copied) (set! fuel (max 1 (- fuel 25))))
(define (noted n) (say n) n)
(define (mix a b) (noted (modulo (+ (* a 31) b) 10007)))

(define (trace seed run)
  (printf "~a: " seed)
  (set! fuel 300)
  (displayln (with-handlers ([symbol? values]) (format "= ~a" (run)))))
